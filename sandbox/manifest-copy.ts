// Copies a user's manifest, and points everything in it that would leave this machine at the sandbox.

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { secretNameOf } from '../lib/clients/aws/secret-arn.ts';
import { ownSecretOf, type Cluster, type NomadCluster } from '../lib/manifest/cluster.ts';
import { declaredTokens } from '../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../lib/manifest/loader/load.ts';
import { ID_PLACEHOLDER } from '../lib/manifest/volumes.ts';
import { SANDBOX_ROLE } from './aws/stand-in.ts';
import { INSTANCE_ID_KEY, MAX_NODES_IN_POOL, type SandboxCluster } from './clusters.ts';

const NOWHERE = 'https://127.0.0.1:1';
/** What an agent calls, for a login or as soon as the auth method is written. */
const PROVIDER_KEYS = ['oidcDiscoveryUrl', 'jwksUrl', 'host', 'iamEndpoint', 'stsEndpoint'];
const CONNECTION_KEYS = ['tls', 'headers', 'httpAuth', 'region', 'namespace', 'partition'];

const keys = z.record(z.string(), z.unknown());
const writtenManifest = z.looseObject({
  clusters: z.record(
    z.string(),
    z.looseObject({
      authMethods: z.record(z.string(), z.looseObject({ config: keys })).optional(),
      access: z.record(z.string(), z.looseObject({ awsRoles: z.array(z.string()) })).optional(),
      volumes: z.record(z.string(), keys).optional(),
    }),
  ),
});
type WrittenCluster = z.output<typeof writtenManifest>['clusters'][string];

/** Under another name than the real one, so that the real manifest finds no token to send to its real address. */
export const credentialOf = ({ name }: Cluster): string => `steward-sandbox/${name}/credential`;

/** The stand-in is another account, so an ARN becomes a name. */
const withoutArn = (key: string, value: unknown): unknown =>
  key === 'secret' && typeof value === 'string' && value.startsWith('arn:') ? secretNameOf(value) : value;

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
  { manifest, document }: LoadedManifest,
  clusters: readonly SandboxCluster[],
  volumesFolder: string,
): object {
  const copy = writtenManifest.parse(JSON.parse(JSON.stringify(document), withoutArn));
  const tokens = declaredTokens(manifest).filter(({ isCredential }) => !isCredential);
  for (const { declared, address } of clusters) {
    const written = copy.clusters[declared.name] ?? {};
    for (const key of CONNECTION_KEYS) delete written[key];
    Object.assign(written, { address, credential: { secret: credentialOf(declared) } });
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
