import type { HostVolume } from '../../clients/nomad/host-volumes.ts';
import { describeNode } from '../../clients/nomad/nodes.ts';
import { groupBy } from '../../core/group-by.ts';
import { asCredential } from '../../core/wording.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import type { Check } from '../../reconcile/check.ts';
import { qualified } from '../common/step.ts';
import type { VolumeInventory } from './inventory.ts';
import { isUp } from './nodes.ts';
import { declarationOf } from './ownership.ts';

function checkDeclaration(
  { cluster, allNodes }: VolumeInventory,
  declaration: HostVolumeDeclaration,
  volumes: readonly HostVolume[],
): Check[] {
  const check = (name: string, state: string, reason?: string, command?: string): Check => ({
    cluster: cluster.name,
    name: `host volume ${qualified(declaration.namespace, name)}`,
    state,
    healthy: state === 'healthy',
    ...(command && { reason, commands: [command] }),
  });
  const unavailable = volumes.flatMap(({ name, nodeId, state }) => {
    const node = allNodes.get(nodeId);
    if (!node || (isUp(node) && state === 'ready')) return [];
    const reason = isUp(node)
      ? `It is ${state} on ${describeNode(node)}. Look at the log of that node's Nomad agent.`
      : `Its node ${describeNode(node)} is ${node.status}, so no job can use it. Bring the node back, or purge it if it is gone for good, with the data.`;
    return check(name, 'unavailable', reason, asCredential(cluster.name, 'nomad node status', nodeId));
  });
  if (unavailable.length > 0) return unavailable;

  const { name, onDemand, count } = declaration;
  const placed = volumes.filter(({ nodeId }) => allNodes.get(nodeId)).length;
  const wanted = count === 'all' ? 1 : count;
  if (onDemand || placed >= wanted) return [check(name, 'healthy')];
  const shortage = placed === 0 ? 'No node has it.' : `Only ${placed} of ${wanted} nodes have it.`;
  const command = `steward plan --only volumes --cluster ${cluster.name}`;
  if (volumes.length === placed) return [check(name, 'missing', shortage, command)];
  return [check(name, 'lost', `${shortage} A node that had it has gone, with its data.`, command)];
}

/** Whether jobs can use each declared volume. The steps do not say: a volume whose node is down needs no change. */
export function checkVolumes(inventory: VolumeInventory): Check[] {
  const owned = groupBy(inventory.byId.values(), (volume) => declarationOf(inventory, volume)?.key ?? '');
  return inventory.declarations.flatMap((one) => checkDeclaration(inventory, one, owned.get(one.key) ?? []));
}
