import * as z from 'zod';
import type { Detours } from '../clients/http/route.ts';
import * as consulKinds from '../kinds/consul/index.ts';
import * as nomadKinds from '../kinds/nomad/index.ts';
import { inSecretsManager, reference, secretReference, type Reference } from '../values/references.ts';
import { matching, refuse, text } from '../values/text.ts';
import { consulAccess, nomadAccess } from './access.ts';
import { nomadNodes } from './nodes.ts';
import { consulOwnership, nomadOwnership } from './ownership.ts';
import { rotation } from './rotation.ts';
import { snapshotSettings } from './snapshots.ts';
import { consulToken, nomadToken } from './tokens.ts';
import { nomadVolumes } from './volumes.ts';

export const label = matching(
  /^[A-Za-z0-9][\w.-]{0,63}$/,
  'up to 64 letters, digits, - _ and ., starting with a letter or digit',
);

export const address = matching(
  /^(https?:\/\/[^\s/@?#]+(\/[^\s?#]*)?|unix:\/\/\S+)$/i,
  'a URL such as https://nomad.internal:4646, or unix:// and the path of a socket. A user and password go in `httpAuth`',
).refine(
  (url) => !/^https?:/i.test(url) || URL.canParse(url),
  'is not a valid URL. Check its host and port.',
);

const tls = z
  .strictObject({
    ca: reference
      .optional()
      .describe('The authorities to trust, as PEM. Each certificate is trusted, an intermediate too.'),
    cert: reference.optional().describe('The client certificate, as PEM. Needs `key`.'),
    key: secretReference.optional().describe("The client certificate's private key, as PEM."),
    serverName: text
      .optional()
      .describe("The name to expect in the server's certificate. By default, the host of `address`."),
    skipVerify: z.boolean().optional().describe('Accepts any certificate from the server. Off unless set.'),
  })
  .refine(({ cert, key }) => !cert === !key, 'needs both `cert` and `key`, or neither.');

const connection = {
  address: address
    .optional()
    .describe("The API's URL, which may have a path. The CLI also takes `unix://` and the path of a socket."),
  credential: secretReference
    .optional()
    .describe(
      'The token that Steward acts as. It must be a management token on Nomad, and have `acl = "write"` on Consul.',
    ),
  credentialRotation: z
    .union([rotation, z.literal('never')])
    .optional()
    .describe(
      "When the credential's secret is rotated, whoever filled it. With `never`, only by `steward rotate`. By default every 30 days, if Steward minted the credential.",
    ),
  tls: tls.default({}).describe('How to verify the server, and the certificate to show it.'),
  headers: z
    .record(matching(/^[\w!#$%&'*+.^`|~-]+$/, 'the name of an HTTP header'), secretReference)
    .default({})
    .describe(
      'HTTP headers to send with every call, by name. Each value counts as a secret, and must be printable ASCII.',
    ),
  httpAuth: secretReference.optional().describe('`user:password`, for HTTP basic authentication.'),
  prune: z
    .boolean()
    .optional()
    .describe(
      'What becomes of the things that leave the manifest. Unless it is set, access ends and data stays. `true` also deletes data, such as variables, keys and quotas, and `false` leaves everything. Namespaces, node pools and volumes always stay.',
    ),
  snapshots: snapshotSettings
    .optional()
    .describe('Saves snapshots of the cluster to S3. `{}` takes the defaults.'),
};

const nomadCluster = z.strictObject({
  type: z.literal('nomad').describe('The product.'),
  ...connection,
  region: text
    .optional()
    .describe("The region in which local tokens are minted and revoked. By default, the agent's."),
  bootstrap: z
    .boolean()
    .optional()
    .describe(
      "Has the deployment bootstrap a new cluster's ACL system over verified TLS, and store its credential.",
    ),
  volumeCredential: secretReference
    .optional()
    .describe('A narrower token for the function that provisions volumes. By default, `credential`.'),
  tokens: z
    .record(label, nomadToken)
    .default({})
    .describe(
      'Tokens to rotate into Secrets Manager, each by a name of up to 64 letters, digits, `-`, `_` and `.`.',
    ),
  access: nomadAccess,
  ...nomadKinds,
  ...nomadOwnership,
  ...nomadNodes,
  ...nomadVolumes,
});

const consulCluster = z.strictObject({
  type: z.literal('consul').describe('The product.'),
  ...connection,
  namespace: text
    .optional()
    .describe(
      "Consul Enterprise only. The namespace of the ACL objects, and of each token that names none. By default, the credential's.",
    ),
  partition: text
    .optional()
    .describe(
      "Consul Enterprise only. The partition of the ACL objects, and of each token that names none. By default, the credential's.",
    ),
  tokens: z
    .record(label, consulToken)
    .default({})
    .describe(
      'Tokens to rotate into Secrets Manager, each by a name of up to 64 letters, digits, `-`, `_` and `.`.',
    ),
  access: consulAccess,
  ...consulKinds,
  ...consulOwnership,
});

/** Rotation replaces a secret's whole value, so it takes only a credential that has a secret to itself. */
export const ownSecretOf = (credential: Reference | undefined): string | undefined =>
  inSecretsManager(credential) && (credential.field ?? 'secret_id') === 'secret_id'
    ? credential.secret
    : undefined;

export const clusterSchema = z
  .discriminatedUnion('type', [nomadCluster, consulCluster], 'must be `nomad` or `consul`.')
  .superRefine((cluster, context) => {
    if (ownSecretOf(cluster.credential)) return;
    const message = 'needs `credential: { secret: NAME }`, a secret of its own with no `field`.';
    if (typeof cluster.credentialRotation === 'object') refuse(context, message, 'credentialRotation');
    if (cluster.type === 'nomad' && cluster.bootstrap) refuse(context, message, 'bootstrap');
  });

/** A cluster's key in the manifest, and what only the CLI's flags and variables can give it. */
interface ClusterExtras extends Detours {
  readonly name: string;
  /** A folder of CA certificates, used when there is no `tls.ca`. */
  readonly caFolder?: string | undefined;
  /** The manifest gives no address, so nobody has reviewed this one. */
  readonly isAddressFromShell?: boolean;
}

export type NomadCluster = z.output<typeof nomadCluster> & ClusterExtras;
export type ConsulCluster = z.output<typeof consulCluster> & ClusterExtras;
export type Cluster = NomadCluster | ConsulCluster;

export interface Manifest {
  readonly name: string;
  readonly clusters: readonly Cluster[];
}

/** The keys that name a token which Steward itself acts as. */
export const CREDENTIAL_KEYS = ['credential', 'volumeCredential', 'nodeCredential'] as const;
export type CredentialKey = (typeof CREDENTIAL_KEYS)[number];

export function credentialAt(cluster: Cluster, key: CredentialKey): Reference | undefined {
  if (key === 'credential') return cluster.credential;
  return cluster.type === 'nomad' ? cluster[key] : undefined;
}
