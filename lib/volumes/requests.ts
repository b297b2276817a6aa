import type { NodeChoice, VolumeRequest } from '../../events/volume-requests.ts';
import { findNodes, type Node } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { throwIfFailed } from '../core/failure.ts';
import { select } from '../manifest/selection.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { formatSize } from '../values/sizes.ts';
import { planStrandedClaims } from './claims.ts';
import { planCsiRequest } from './csi-plan.ts';
import { largestCapacity, wasCreatedFor, nameOf, desiredVolume, type DesiredVolume } from './desired.ts';
import { checkApart, permanentDeclarations } from './host-plan.ts';
import { announceReady } from './host-steps.ts';
import { readInventory, type ClusterContext, type VolumeInventory } from './inventory.ts';
import { describeNode, isUp } from './nodes.ts';
import { planPlacement, type Placement } from './placement.ts';
import { recordRequest } from './release-guard.ts';
import type { VolumePlan } from './step.ts';

export const forbidden = (message: string, remedy: string): StewardError =>
  new StewardError('forbidden', message, { remedy });

/** An instance may have been several nodes, one after the other. */
export function nodesChosenBy({ nomad, cluster }: ClusterContext, choice: NodeChoice): Promise<Node[]> {
  if ('instanceId' in choice) return findNodes(nomad, cluster.instanceIdAttribute, '==', choice.instanceId);
  return 'id' in choice
    ? findNodes(nomad, '${node.unique.id}', '==', choice.id)
    : findNodes(nomad, '${node.unique.name}', '==', choice.name);
}

async function nodeAskedFor(context: ClusterContext, choice: NodeChoice): Promise<Node> {
  const [node, second] = (await nodesChosenBy(context, choice)).filter(isUp);
  if (second) throw forbidden('Several nodes answer to that `node`', 'Name one by its `id`.');
  if (node) return node;
  throw new StewardError('no-node', 'No node that is up answers to that `node`', {
    remedy: 'Check it, and that its Nomad agent runs.',
  });
}

/** The declaration that a request names, once its id is known to suit it. */
export function declarationFor(
  context: ClusterContext,
  { volume, id }: VolumeRequest,
): HostVolumeDeclaration {
  const declaration = select('host volume', volume, context.cluster.volumes, ({ key }) => key);
  if (declaration.onDemand && id === undefined) throw forbidden(`"${volume}" is on demand`, 'Give an `id`.');
  if (!declaration.onDemand && id !== undefined)
    throw forbidden(`"${volume}" is not on demand`, 'Leave out the `id`.');
  if (id !== undefined && permanentDeclarations(context).has(nameOf(declaration, id)))
    throw forbidden(`${nameOf(declaration, id)} has a declaration of its own`, 'Choose another `id`.');
  return declaration;
}

function checkCapacity(
  { key, onDemand, capacityMin = 0, capacityMax }: HostVolumeDeclaration,
  asked: number,
): void {
  if (!onDemand || !capacityMax)
    throw forbidden(`"${key}" lets no request choose a size`, 'Leave out the `capacity`.');
  if (asked >= capacityMin && asked <= capacityMax) return;
  const bounds = `Ask for ${formatSize(capacityMin)} to ${formatSize(capacityMax)}.`;
  throw forbidden(`A capacity of ${formatSize(asked)} is out of bounds`, bounds);
}

export async function inventoryFor(
  context: ClusterContext,
  declaration: HostVolumeDeclaration,
  name: string,
): Promise<VolumeInventory> {
  const inventory = await readInventory(context, [declaration], name);
  throwIfFailed(inventory.failures);
  return inventory;
}

/** Refuses a request that names a node which will not have the volume, or that no node can serve. */
function checkPlacement(plan: Placement, name: string, asked: Node | undefined): void {
  if (plan.steps.some(({ isHeld }) => isHeld)) return;
  const writes = plan.steps.filter(({ change }) => change.action !== 'delete');
  const nodeIds = [...plan.upToDate, ...writes.map(({ identity }) => identity)].map(({ nodeId }) => nodeId);
  if (asked && !nodeIds.includes(asked.id))
    throw forbidden(`${name} has its place on another node`, 'Name that one, or none.');
  if (nodeIds.some(Boolean)) return;
  throw new StewardError('no-node', `No node that is up can hold ${name}`, {
    remedy: plan.nodesWithVolume.size > 0 ? 'Bring back the node that has it.' : 'Start a node that matches.',
  });
}

/** Refuses an id whose name is taken by a volume that something else made. */
function requestedVolume(
  inventory: VolumeInventory,
  declaration: HostVolumeDeclaration,
  { volume: key, id, capacity, time }: VolumeRequest,
): DesiredVolume {
  if (id === undefined) return desiredVolume(inventory, declaration);
  const name = nameOf(declaration, id);
  const existing = inventory.volumes.get(name) ?? [];
  const desired = desiredVolume(inventory, declaration, {
    id,
    capacity: largestCapacity(existing, capacity),
    requestedAt: time,
  });
  if (existing.every((volume) => wasCreatedFor(inventory, desired, volume))) return desired;
  throw forbidden(`A volume named ${name} exists, and "${key}" did not make it`, 'Choose another `id`.');
}

async function checkMatches(
  { allNodes }: VolumeInventory,
  declaration: HostVolumeDeclaration,
  asked: Node,
): Promise<void> {
  const listed = allNodes.all.filter(({ id }) => id === asked.id);
  if ((await allNodes.matching(declaration, listed)).length > 0) return;
  throw forbidden(
    `The node ${describeNode(asked)} does not match "${declaration.key}"`,
    'Name another, or none.',
  );
}

async function planHostRequest(context: ClusterContext, request: VolumeRequest): Promise<VolumePlan> {
  const declaration = declarationFor(context, request);
  if (request.capacity !== undefined) checkCapacity(declaration, request.capacity);
  const name = nameOf(declaration, request.id);
  const asked = request.node && (await nodeAskedFor(context, request.node));
  const inventory = await inventoryFor(context, declaration, name);
  const desired = requestedVolume(inventory, declaration, request);
  await checkApart(inventory, permanentDeclarations(inventory).get(name) ?? []);
  if (asked) await checkMatches(inventory, declaration, asked);
  // A request picks the node only of an on-demand volume. For any other, it must agree with scheduled runs.
  const plan = await planPlacement(inventory, desired, declaration.onDemand ? asked : undefined);
  checkPlacement(plan, name, asked);
  for (const volume of inventory.volumes.get(name) ?? []) {
    const node = inventory.allNodes.get(volume.nodeId);
    if (node && isUp(node)) await recordRequest(inventory, desired, volume);
  }
  for (const volume of plan.upToDate) announceReady(inventory, desired, volume, { isNew: false });
  return mergePlans([plan, planStrandedClaims(inventory)]);
}

/** The steps that answer `Volume Requested`. For a volume that is ready already, it publishes `Volume Ready`. */
export async function planRequest(context: ClusterContext, request: VolumeRequest): Promise<VolumePlan> {
  const { volumes, csiVolumes } = context.cluster;
  const isNamed = ({ key }: { key: string }): boolean => key === request.volume;
  const csi = csiVolumes.find(isNamed);
  if (!csi || volumes.some(isNamed)) return planHostRequest(context, request);
  if ((request.id ?? request.node ?? request.capacity) !== undefined)
    throw forbidden(`"${csi.key}" is a CSI volume`, 'Leave out `id`, `node` and `capacity`.');
  return planCsiRequest(context, csi);
}
