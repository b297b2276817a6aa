import { failureOf, inCluster } from '../core/failure.ts';
import type { Manifest, NomadCluster } from '../manifest/cluster.ts';
import { selectClusters } from '../manifest/selection.ts';
import { hasVolumes } from '../manifest/volumes.ts';
import { mergePlans, planEach, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';
import { planCsiVolumes } from './csi-plan.ts';
import { planHostVolumes } from './host-plan.ts';
import { openCluster, type ClusterContext } from './inventory.ts';
import type { VolumePlan } from './step.ts';

/** The named cluster, or all of them, as far as they declare volumes. */
export const clustersWithVolumes = (manifest: Manifest, name?: string): NomadCluster[] =>
  selectClusters(manifest, name)
    .filter((cluster) => cluster.type === 'nomad')
    .filter(hasVolumes);

export const needsVolumes = (manifest: Manifest): boolean => clustersWithVolumes(manifest).length > 0;

export async function planCluster(context: ClusterContext): Promise<VolumePlan> {
  const host = planHostVolumes(context).catch((error: unknown) => ({
    failures: [failureOf(context.run.log, inCluster(context.cluster), error)],
  }));
  return mergePlans(await Promise.all([host, planCsiVolumes(context)]));
}

/** For the CLI. It prefers `credential`, since a first `apply` comes before the volume credential is minted. */
export function planVolumes(run: Run, scope: Scope): Promise<Plan> {
  return planEach(run, clustersWithVolumes(run.manifest, scope.cluster), inCluster, async (cluster) =>
    planCluster(await openCluster(run, cluster, cluster.credential ?? cluster.volumeCredential)),
  );
}
