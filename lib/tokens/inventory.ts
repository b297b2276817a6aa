import { inCluster, type Failure } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { listMarked, tenancyOf, type ListedToken } from './issuers.ts';

export interface TokenInventory {
  /** Every marked token of a cluster, by the name of its secret. */
  readonly bySecretName: ReadonlyMap<string, readonly ListedToken[]>;
  /** False if the listing of this token's namespace or partition failed. */
  covers(token: DeclaredToken): boolean;
  readonly failures: Failure[];
}

/** Lists a cluster's tokens once, and once more for each Consul namespace or partition that a token names. */
export async function takeInventory(
  run: Run,
  cluster: Cluster,
  tokens: readonly DeclaredToken[],
): Promise<TokenInventory> {
  const places = new Map([{}, ...tokens.map(tenancyOf)].map((tenancy) => [JSON.stringify(tenancy), tenancy]));
  const { results, failures } = await attemptEach(
    run,
    [...places],
    () => inCluster(cluster),
    async ([key, tenancy]) => ({ key, listed: await listMarked(run, cluster, tenancy) }),
  );

  const distinct = new Map(results.flatMap(({ listed }) => listed.map((token) => [token.accessor, token])));
  const read = new Set(results.map(({ key }) => key));
  return {
    bySecretName: groupBy(distinct.values(), ({ secret }) => secret.name),
    covers: (token) => read.has(JSON.stringify(tenancyOf(token))),
    failures,
  };
}
