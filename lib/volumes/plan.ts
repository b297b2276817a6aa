import { isNamespaceMissing } from '../clients/nomad/namespaces.ts';
import { listNodes } from '../clients/nomad/nodes.ts';
import { coalesce } from '../core/coalesce.ts';
import { failureOf, inCluster } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import type { Manifest, NomadCluster } from '../manifest/cluster.ts';
import { selectClusters } from '../manifest/selection.ts';
import { hasVolumes } from '../manifest/volumes.ts';
import { mergePlans, planEach, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Reader } from '../run/run.ts';
import type { VolumeStep } from './common/step.ts';
import { planCsiVolumes } from './csi/plan.ts';
import { readInventory, type HostContext } from './host/inventory.ts';
import { ClusterNodes } from './host/nodes.ts';
import { planHostVolumes } from './host/plan.ts';
import { readinessIn } from './host/readiness.ts';
import { planUpkeep } from './requests/upkeep.ts';

/** The named cluster, or all of them, as far as they declare volumes. */
export const clustersWithVolumes = (manifest: Manifest, name?: string): NomadCluster[] =>
  selectClusters(manifest, name)
    .filter((cluster) => cluster.type === 'nomad')
    .filter(hasVolumes);

export const hasHostVolumes = ({ volumes }: NomadCluster): boolean => volumes.length > 0;

export async function openCluster(
  reader: Reader,
  cluster: NomadCluster,
  isFunction: boolean,
): Promise<HostContext> {
  // The function's role may not read `credential` when there is a narrower one, which a first `apply` has yet to mint.
  const { credential: wide, volumeCredential: narrow } = cluster;
  const credential = isFunction ? (narrow ?? wide) : (wide ?? narrow);
  const nomad = await reader.connect(cluster, credential);
  return {
    reader,
    steward: reader.manifest.name,
    cluster,
    credential,
    nomad,
    namespaceFault: memoize(async (namespace) => {
      // A declared one is made before any volume is.
      const willExist = namespace === 'default' || Object.hasOwn(cluster.namespaces, namespace);
      if (willExist || !(await isNamespaceMissing(nomad, namespace))) return undefined;
      return `The namespace ${namespace} does not exist. Correct it, or declare it under \`namespaces\`.`;
    }),
    readNodes: coalesce(async () => new ClusterNodes(nomad, await listNodes(nomad))),
    waitUntilReady: readinessIn(nomad, reader),
  };
}

export async function planVolumes(
  reader: Reader,
  { cluster: only, isFunction = false }: Scope & { isFunction?: boolean },
): Promise<Plan<VolumeStep>> {
  const clusters = clustersWithVolumes(reader.manifest, only);
  const host = clusters.filter(hasHostVolumes).map(async (cluster) => {
    try {
      const inventory = await readInventory(await openCluster(reader, cluster, isFunction));
      return mergePlans(await Promise.all([planHostVolumes(inventory), planUpkeep(inventory, isFunction)]));
    } catch (error) {
      const failure = failureOf(reader.log, inCluster(cluster), error);
      const unknown = { cluster: cluster.name, name: 'host volumes', state: 'unknown', healthy: false };
      return { failures: [failure], checks: [{ ...unknown, reason: failure.message }] };
    }
  });
  const csi = planEach(reader, clusters, inCluster, async (cluster) =>
    planCsiVolumes(await openCluster(reader, cluster, isFunction)),
  );
  return mergePlans(await Promise.all([...host, csi]));
}
