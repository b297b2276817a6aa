import type { Estate } from '../access/estate.ts';
import { WILDCARD_INTENTIONS } from '../kinds/consul/entry-sources.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import { holdersOfDefaults } from '../manifest/consul-places.ts';
import { holdersOfAccess } from '../manifest/declared-access.ts';
import { declaredTokens, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { assumedEstate, declaredRevisions, revised } from '../marks/estates.ts';
import { markIntentions } from '../marks/intentions.ts';
import { markObjects } from '../marks/objects.ts';
import { markToken } from '../marks/tokens.ts';
import type { Change } from '../reconcile/plan.ts';
import type { Observed } from '../sync/desired.ts';
import { rulesIn } from '../sync/inventory.ts';
import type { AclStep } from '../sync/steps.ts';

export const tokensIn = (manifest: Manifest, cluster: Cluster | undefined): DeclaredToken[] =>
  declaredTokens({ ...manifest, clusters: cluster ? [cluster] : [] });

export const estateOf = ({ type }: Cluster, ...declarations: readonly (Cluster | undefined)[]): Estate =>
  revised(
    assumedEstate(type),
    declarations.flatMap((cluster) => (cluster ? declaredRevisions(cluster) : [])),
  );

/** As a plan would, on a cluster that holds what `base` declares, and perhaps more. */
export function markObjectsSince(
  base: Cluster | undefined,
  observed: Observed,
  steps: readonly AclStep[],
): void {
  const bindings = rulesIn(observed).map(({ id, spec }) => ({ ...spec, id }));
  const tokens = tokensIn(observed.manifest, base).map(({ key, spec }) => ({
    name: `token ${key}`,
    grants: spec,
  }));
  markObjects(observed, steps, { ...estateOf(observed.cluster, base), bindings }, [
    ...tokens,
    ...holdersOfAccess(base),
    ...holdersOfDefaults(base),
  ]);
  const wildcard = base?.type === 'consul' ? base.configEntries[WILDCARD_INTENTIONS] : undefined;
  markIntentions(observed.cluster, steps, { wildcard });
}

export function markTokensSince(
  base: Cluster | undefined,
  manifest: Manifest,
  cluster: Cluster,
  changes: readonly Change[],
): void {
  const estate = estateOf(cluster, base, cluster);
  const tokens = new Map(tokensIn(manifest, cluster).map((token) => [token.key, token]));
  for (const change of changes) {
    const token = tokens.get(change.name);
    if (token) markToken(estate, token, change);
  }
}
