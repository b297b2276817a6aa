import { inCluster, type Failure } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { listMarked, tenancyOf, type ListedToken } from './issuers.ts';

export interface TokenInventory {
  /** Every marked token, by the name of its secret. */
  readonly bySecretName: ReadonlyMap<string, readonly ListedToken[]>;
  /** False if the listing of this token's cluster, namespace or partition failed. */
  covers(token: DeclaredToken): boolean;
  readonly failures: readonly Failure[];
}

const keyOf = (cluster: Cluster, tenancy: object): string => JSON.stringify([cluster.name, tenancy]);

/** Lists each cluster's tokens once, and once more for each Consul namespace or partition that a token names. */
export async function takeInventory(
  run: Run,
  clusters: readonly Cluster[],
  tokens: readonly DeclaredToken[],
): Promise<TokenInventory> {
  const places = [
    ...clusters.map((cluster) => ({ cluster, tenancy: {} })),
    ...tokens.map((token) => ({ cluster: token.cluster, tenancy: tenancyOf(token) })),
  ];
  const { results, failures } = await attemptEach(
    run,
    [...new Map(places.map((place) => [keyOf(place.cluster, place.tenancy), place]))],
    ([, { cluster }]) => inCluster(cluster),
    async ([key, { cluster, tenancy }]) => ({ key, listed: await listMarked(run, cluster, tenancy) }),
  );

  // Two regions both list a global token.
  const distinct = new Map(
    results.flatMap(({ listed }) => listed.map((token) => [token.accessor, token] as const)),
  );
  const bySecretName = groupBy(distinct.values(), ({ secret }) => secret.name);
  const read = new Set(results.map(({ key }) => key));
  return { bySecretName, covers: (token) => read.has(keyOf(token.cluster, tenancyOf(token))), failures };
}
