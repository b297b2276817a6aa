// Copies a user's manifest, and points everything in it that would leave this machine at the sandbox.

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { secretNameOf } from '../lib/clients/aws/secret-arn.ts';
import { ownSecretOf, type Cluster, type NomadCluster } from '../lib/manifest/cluster.ts';
import { declaredTokens, type DeclaredToken } from '../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../lib/manifest/loader/load.ts';
import { ID_PLACEHOLDER } from '../lib/manifest/volumes.ts';
import { inAws, inSecretsManager, referencesIn } from '../lib/values/references.ts';
import { SANDBOX_ROLE } from './aws/stand-in.ts';
import { INSTANCE_ID_KEY, MAX_NODES_IN_POOL, type SandboxCluster } from './clusters.ts';

const NOWHERE = 'https://127.0.0.1:1';
/** What an agent calls, for a login or as soon as the auth method is written. */
const PROVIDER_KEYS = ['oidcDiscoveryUrl', 'jwksUrl', 'host', 'iamEndpoint', 'stsEndpoint'];
const CONNECTION_KEYS = ['tls', 'headers', 'httpAuth', 'region', 'namespace', 'partition'];

const keys = z.record(z.string(), z.unknown());
const writtenToken = z.looseObject({
  deliver: z.array(z.record(z.string(), z.looseObject({ name: z.string().optional() }))).optional(),
});
const writtenManifest = z.looseObject({
  clusters: z.record(
    z.string(),
    z.looseObject({
      authMethods: z.record(z.string(), z.looseObject({ config: keys })).optional(),
      access: z.record(z.string(), z.looseObject({ awsRoles: z.array(z.string()) })).optional(),
      tokens: z.record(z.string(), writtenToken).optional(),
      volumes: z.record(z.string(), keys).optional(),
    }),
  ),
});
type WrittenCluster = z.output<typeof writtenManifest>['clusters'][string];

/** Under another name than the real one, so that the real manifest finds no token to send to its real address. */
const credentialOf = ({ name }: Cluster): string => `steward-sandbox/${name}/credential`;

const MAX_NAME = 32;

/** No function or secret has its real name, so a command that is pasted into another terminal finds nothing there. */
const inSandbox = (name: string): string => name.replace(/^\/?/, '$&sandbox-');

/** Renames the manifest, and what it reads from AWS. The stand-in is another account, so an ARN becomes a name. */
function renamed({ manifest, document }: LoadedManifest): unknown {
  const name = inSandbox(manifest.name).slice(0, MAX_NAME);
  const sources = referencesIn(manifest).flatMap(({ reference }) => (inAws(reference) ? reference : []));
  const ids = new Set<unknown>(sources.map((one) => (inSecretsManager(one) ? one.secret : one.parameter)));
  // A policy may give access to Steward's own variables, whose paths have the manifest's name.
  const text = JSON.stringify(Object.assign({}, document, { name })).replaceAll(
    `nomad-steward/${manifest.name}/`,
    `nomad-steward/${name}/`,
  );
  return JSON.parse(text, (key, value: unknown) =>
    ['secret', 'parameter'].includes(key) && ids.has(value) ? inSandbox(secretNameOf(String(value))) : value,
  );
}

function renameTokenSecrets(tokens: readonly DeclaredToken[], written: WrittenCluster): void {
  for (const { key, secret } of tokens) {
    const token = written.tokens?.[key] ?? {};
    token.secretName = inSandbox(secret);
    for (const place of token.deliver?.flatMap((delivery) => Object.values(delivery)) ?? [])
      if (place.name) place.name = inSandbox(place.name);
  }
}

function disconnectProviders({ authMethods = {} }: WrittenCluster): void {
  for (const { config } of Object.values(authMethods))
    for (const key of PROVIDER_KEYS) if (config[key]) config[key] = NOWHERE;
}

/** A `hostPath` moves under `folder`, since this machine may have data of its own there. */
function fitVolumes(cluster: NomadCluster, written: WrittenCluster, folder: string): void {
  for (const { key, hostPath, pluginId, count } of cluster.volumes) {
    const volume = written.volumes?.[key] ?? {};
    delete volume.nodeId;
    delete volume.constraints;
    if (count !== 'all') volume.count = Math.min(count, MAX_NODES_IN_POOL);
    if (hostPath) {
      const path = join(folder, cluster.name, join('/', hostPath));
      volume.hostPath = path;
      if (!path.includes(ID_PLACEHOLDER)) mkdirSync(path, { recursive: true });
    } else if (pluginId !== 'mkdir') {
      Object.assign(volume, { pluginId: 'mkdir', parameters: {} });
    }
  }
  delete written.csiVolumes;
}

/** The document to deploy. The directories of its volumes are made under `volumesFolder`. */
export function copyManifest(
  loaded: LoadedManifest,
  clusters: readonly SandboxCluster[],
  volumesFolder: string,
): object {
  const copy = writtenManifest.parse(renamed(loaded));
  const tokens = declaredTokens(loaded.manifest).filter(({ isCredential }) => !isCredential);
  for (const { declared, address } of clusters) {
    const written = copy.clusters[declared.name] ?? {};
    for (const key of CONNECTION_KEYS) delete written[key];
    Object.assign(written, { address, credential: { secret: credentialOf(declared) } });
    renameTokenSecrets(
      tokens.filter(({ cluster }) => cluster.name === declared.name),
      written,
    );
    disconnectProviders(written);
    for (const { awsRoles } of Object.values(written.access ?? {})) awsRoles.push(SANDBOX_ROLE);
    if (declared.type !== 'nomad') continue;

    written.instanceIdAttribute = `\${meta.${INSTANCE_ID_KEY}}`;
    fitVolumes(declared, written, volumesFolder);
    // One that the manifest does not mint holds a token of the real cluster.
    for (const key of ['volumeCredential', 'nodeCredential'] as const) {
      const name = secretNameOf(ownSecretOf(declared[key]) ?? '');
      if (!tokens.some(({ secret }) => secret === name)) delete written[key];
    }
  }
  return copy;
}

/** What the copy cannot try. */
export const omissionsFrom = ({ manifest }: LoadedManifest): string[] =>
  manifest.clusters
    .filter((cluster) => cluster.type === 'nomad' && cluster.csiVolumes.length > 0)
    .map(({ name }) => `${name}: its CSI volumes are left out, since the sandbox has no CSI plugin.`);
