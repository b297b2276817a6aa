import { StewardError } from '../core/errors.ts';
import { suggest } from '../values/spelling.ts';
import { hasAcl } from './acl.ts';
import type { Cluster, Manifest } from './cluster.ts';
import { CREDENTIAL, declaredTokens, unscheduledCredentials, type DeclaredToken } from './declared-tokens.ts';

/** The declaration that a person named, or an error that names the nearest. */
export function select<T>(
  kind: string,
  name: string,
  declared: readonly T[],
  nameOf: (item: T) => string,
): T {
  const found = declared.find((item) => nameOf(item) === name);
  if (found) return found;
  throw new StewardError('undeclared', `The manifest has no ${kind} "${name}"`, {
    remedy: suggest(name, declared.map(nameOf)),
  });
}

export const selectCluster = ({ clusters }: Manifest, name: string): Cluster =>
  select('cluster', name, clusters, (cluster) => cluster.name);

/** The named cluster, or all of them. */
export const selectClusters = (manifest: Manifest, name: string | undefined): readonly Cluster[] =>
  name === undefined ? manifest.clusters : [selectCluster(manifest, name)];

const tokensOf = (manifest: Manifest): DeclaredToken[] => [
  ...declaredTokens(manifest),
  ...unscheduledCredentials(manifest),
];

/** A declared token, or a credential. */
export function selectToken(manifest: Manifest, id: string, tokens = tokensOf(manifest)): DeclaredToken {
  const cluster = manifest.clusters.find(({ name }) => id === `${name}/${CREDENTIAL}`);
  if (!cluster || tokens.some((token) => token.id === id))
    return select('token', id, tokens, (token) => token.id);
  throw new StewardError('no-secret', `The credential of ${cluster.name} has no secret of its own`, {
    remedy: `Give it \`credential: { secret: NAME }\`, with no \`field\`, and run \`steward init ${cluster.name}\`.`,
  });
}

export function selectTokens(manifest: Manifest, ids: readonly string[]): DeclaredToken[] {
  const tokens = tokensOf(manifest);
  return [...new Set(ids)].map((id) => selectToken(manifest, id, tokens));
}

/** The clusters that an ACL sync calls. One that has only a volume credential can own nothing to prune. */
export const clustersToSync = (manifest: Manifest, name?: string): Cluster[] =>
  selectClusters(manifest, name).filter((one) => hasAcl(one) || one.credential);

export const clustersWithSnapshots = (manifest: Manifest, name?: string): Cluster[] =>
  selectClusters(manifest, name).filter(({ snapshots }) => snapshots);

/** Whether a deployment has to make a bucket. */
export const needsSnapshotBucket = ({ clusters }: Manifest): boolean =>
  clusters.some(({ snapshots }) => snapshots && !snapshots.bucket);
