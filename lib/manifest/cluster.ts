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
    ca: reference.optional(),
    cert: reference.optional(),
    key: secretReference.optional(),
    serverName: text.optional(),
    skipVerify: z.boolean().optional(),
  })
  .refine(({ cert, key }) => !cert === !key, 'needs both `cert` and `key`, or neither.');

const connection = {
  address: address.optional(),
  credential: secretReference.optional(),
  credentialRotation: z.union([rotation, z.literal('never')]).optional(),
  tls: tls.default({}),
  headers: z
    .record(matching(/^[\w!#$%&'*+.^`|~-]+$/, 'the name of an HTTP header'), secretReference)
    .default({}),
  httpAuth: secretReference.optional(),
  /** Unless it is set, access that leaves the manifest ends and data stays. */
  prune: z.boolean().optional(),
};

const nomadCluster = z.strictObject({
  type: z.literal('nomad'),
  ...connection,
  region: text.optional(),
  volumeCredential: secretReference.optional(),
  tokens: z.record(label, nomadToken).default({}),
  access: nomadAccess,
  ...nomadKinds,
  ...nomadOwnership,
  ...nomadNodes,
  ...nomadVolumes,
});

const consulCluster = z.strictObject({
  type: z.literal('consul'),
  ...connection,
  namespace: text.optional(),
  partition: text.optional(),
  tokens: z.record(label, consulToken).default({}),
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
  .superRefine(({ credential, credentialRotation }, context) => {
    if (typeof credentialRotation === 'object' && !ownSecretOf(credential)) {
      refuse(
        context,
        'needs `credential: { secret: NAME }`, a secret of its own with no `field`.',
        'credentialRotation',
      );
    }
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
