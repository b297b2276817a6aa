import { StewardError } from '../core/errors.ts';
import { suggest } from '../values/spelling.ts';
import { hasAcl } from './acl.ts';
import type { Cluster, Manifest } from './cluster.ts';
import { declaredTokens, type DeclaredToken } from './declared-tokens.ts';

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

export function selectTokens(manifest: Manifest, ids: readonly string[]): DeclaredToken[] {
  const tokens = declaredTokens(manifest);
  return [...new Set(ids)].map((id) => select('token', id, tokens, (token) => token.id));
}

/** The clusters that an ACL sync calls. One that has only a volume credential can own nothing to prune. */
export const clustersToSync = (
  manifest: Manifest,
  { cluster, prune }: { cluster?: string; prune?: boolean },
): Cluster[] => selectClusters(manifest, cluster).filter((one) => hasAcl(one) || (prune && one.credential));
