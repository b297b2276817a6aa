import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import { messageOf } from '../core/errors.ts';
import { groupBy } from '../core/group-by.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import type { Check } from '../reconcile/check.ts';
import type { Run } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import { openCluster, readInventory, type VolumeInventory } from '../volumes/inventory.ts';
import { ownerOf } from '../volumes/lost.ts';
import { describeNode, isUp } from '../volumes/nodes.ts';
import { clustersWithVolumes } from '../volumes/plan.ts';
import { qualified } from '../volumes/step.ts';

const nameOf = ({ namespace, name }: Pick<HostVolume, 'namespace' | 'name'>): string =>
  `host volume ${qualified(namespace, name)}`;

/** Why no job can use a volume, if none can. */
function faultOf({ cluster, allNodes }: VolumeInventory, volume: HostVolume): Check[] {
  const node = allNodes.get(volume.nodeId);
  if (!node || (isUp(node) && volume.state === 'ready')) return [];
  const fault = { cluster: cluster.name, name: nameOf(volume), healthy: false };
  const commands = [`nomad node status ${node.id}`];
  const reason = isUp(node)
    ? `It is ${volume.state} on ${describeNode(node)}. Look at the log of that node's Nomad agent.`
    : `Its node ${describeNode(node)} is ${node.status}, so no job can use it. Bring the node back, or purge it if it is gone for good, with the data.`;
  return [{ ...fault, state: 'unavailable', reason, commands }];
}

function checkDeclaration(
  inventory: VolumeInventory,
  declaration: HostVolumeDeclaration,
  volumes: readonly HostVolume[],
): Check[] {
  const faults = volumes.flatMap((volume) => faultOf(inventory, volume));
  if (faults.length > 0) return faults;

  const cluster = inventory.cluster.name;
  const named = { cluster, name: nameOf(declaration) };
  const placed = volumes.filter(({ nodeId }) => inventory.allNodes.get(nodeId)).length;
  const wanted = declaration.onDemand ? 0 : declaration.count === 'all' ? 1 : declaration.count;
  if (placed >= wanted) return [{ ...named, state: 'healthy', healthy: true }];
  const isLost = volumes.length > placed;
  const shortage = placed === 0 ? 'No node has it.' : `Only ${placed} of ${wanted} nodes have it.`;
  return [
    {
      ...named,
      state: isLost ? 'lost' : 'missing',
      healthy: false,
      reason: `${shortage}${isLost ? ' A node that had it has gone, with its data.' : ''}`,
      commands: [`steward plan --only volumes --cluster ${cluster}`],
    },
  ];
}

async function checkCluster(
  run: Run,
  cluster: NomadCluster,
  credential: Reference | undefined,
): Promise<Check[]> {
  const inventory = await readInventory(await openCluster(run, cluster, credential), cluster.volumes);
  const owned = groupBy(
    [...inventory.volumes.values()].flat(),
    (volume) => ownerOf(inventory, volume)?.key ?? '',
  );
  return cluster.volumes
    .filter(({ namespace }) => inventory.namespaces.has(namespace))
    .flatMap((declaration) => checkDeclaration(inventory, declaration, owned.get(declaration.key) ?? []));
}

/** Whether jobs can use each declared host volume. A plan does not say: a volume whose node is down needs no change. */
export async function checkVolumes(
  run: Run,
  only: string | undefined,
  credentialOf: (cluster: NomadCluster) => Reference | undefined,
): Promise<Check[]> {
  const clusters = clustersWithVolumes(run.manifest, only).filter(({ volumes }) => volumes.length > 0);
  const checks = clusters.map((cluster) =>
    checkCluster(run, cluster, credentialOf(cluster)).catch((error: unknown) => [
      {
        cluster: cluster.name,
        name: 'host volumes',
        state: 'unknown',
        healthy: false,
        reason: messageOf(error),
      },
    ]),
  );
  return (await Promise.all(checks)).flat();
}
