import type { NodeChoice, VolumeRequest } from '../../../events/volume-requests.ts';
import type { HostVolume } from '../../clients/nomad/host-volumes.ts';
import { describeNode, findNodes, type Node } from '../../clients/nomad/nodes.ts';
import { StewardError } from '../../core/errors.ts';
import { throwIfFailed } from '../../core/failure.ts';
import { select } from '../../manifest/selection.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { mergePlans } from '../../reconcile/plan.ts';
import { formatSize } from '../../values/sizes.ts';
import type { ClusterContext, VolumePlan, VolumeStep, Write, Writer } from '../common/step.ts';
import { planCsiVolume } from '../csi/plan.ts';
import { announceReady, desiredVolume, stepOf, type DesiredVolume } from '../host/desired.ts';
import { readInventory, type HostContext } from '../host/inventory.ts';
import { planStrandedClaims } from '../host/lost.ts';
import { isUp } from '../host/nodes.ts';
import { nameOf, wasMadeBy } from '../host/ownership.ts';
import { planPlacement } from '../host/placement.ts';
import { checkApart, permanentDeclarations } from '../host/plan.ts';
import type { Placement } from '../host/update.ts';
import { recordRequest } from './guard.ts';

export const forbidden = (message: string, remedy: string): StewardError =>
  new StewardError('forbidden', message, { remedy });

/** An instance may have been several nodes, one after the other. */
export function nodesChosenBy({ nomad, cluster }: ClusterContext, choice: NodeChoice): Promise<Node[]> {
  if ('instanceId' in choice) return findNodes(nomad, cluster.instanceIdAttribute, choice.instanceId);
  return 'id' in choice
    ? findNodes(nomad, '${node.unique.id}', choice.id)
    : findNodes(nomad, '${node.unique.name}', choice.name);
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
  if (id !== undefined && permanentDeclarations(context, nameOf(declaration, id)).length > 0)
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

/** Reads no volume but the one that a request names. */
export async function readRequested(
  context: HostContext,
  declaration: HostVolumeDeclaration,
  request: VolumeRequest,
): Promise<DesiredVolume> {
  const inventory = await readInventory(context, [declaration], nameOf(declaration, request.id));
  throwIfFailed(inventory.failures);
  return desiredVolume(inventory, declaration, request);
}

/** Refuses a request that names a node which will not have the volume, or that no node can serve. */
function checkPlacement(plan: Placement, name: string, asked: Node | undefined): void {
  if (plan.steps.some(({ isHeld }) => isHeld)) return;
  const writes = plan.steps.filter(({ change }) => change.action !== 'delete');
  const nodeIds = [
    ...plan.upToDate.map(({ nodeId }) => nodeId),
    ...writes.map((step) => step.identity?.nodeId),
  ];
  if (asked && !nodeIds.includes(asked.id))
    throw forbidden(`${name} has its place on another node`, 'Name that one, or none.');
  if (nodeIds.some(Boolean)) return;
  throw new StewardError('no-node', `No node that is up can hold ${name}`, {
    remedy: plan.nodesWithVolume.size > 0 ? 'Bring back the node that has it.' : 'Start a node that matches.',
  });
}

async function checkMatches(
  { inventory: { allNodes }, declaration }: DesiredVolume,
  asked: Node,
): Promise<void> {
  const listed = allNodes.all.filter(({ id }) => id === asked.id);
  if ((await allNodes.matching(declaration, listed)).length > 0) return;
  const message = `The node ${describeNode(asked)} does not match "${declaration.key}"`;
  throw forbidden(message, 'Name another, or none.');
}

/** A request is recorded even if its update is blocked, and no volume is updated or announced before that (V6). */
function answerSteps(desired: DesiredVolume, { steps, upToDate }: Placement): VolumeStep[] {
  const unlisted = (nodeId: string, write: Write): VolumeStep => ({
    ...stepOf(desired, nodeId, { action: 'update' }, write),
    isUnlisted: true,
  });
  const records = desired.existing
    .filter(({ nodeId }) => desired.inventory.allNodes.get(nodeId))
    .map((volume) => unlisted(volume.nodeId, (writer) => desired.recordRequest?.(writer, volume)));
  const announcements = upToDate.map((volume) =>
    unlisted(volume.nodeId, ({ run }) => announceReady(run, desired, volume)),
  );
  const answers = [...steps, ...announcements].map((step) =>
    step.change.action === 'update' ? { ...step, needs: records } : step,
  );
  return [...records, ...answers];
}

async function planHostRequest(context: HostContext, request: VolumeRequest): Promise<VolumePlan> {
  const declaration = declarationFor(context, request);
  const { key, onDemand, releasable } = declaration;
  if (request.capacity !== undefined) checkCapacity(declaration, request.capacity);
  const asked = request.node && (await nodeAskedFor(context, request.node));
  const record = (writer: Writer, volume: HostVolume): Promise<void> =>
    recordRequest(writer, volume, Date.parse(request.time));
  const desired = {
    ...(await readRequested(context, declaration, request)),
    recordRequest: releasable ? record : undefined,
  };
  const { inventory, spec, existing } = desired;
  if (onDemand && !existing.every((volume) => wasMadeBy(context, declaration, volume)))
    throw forbidden(
      `A volume named ${spec.name} exists, and "${key}" did not make it`,
      'Choose another `id`.',
    );
  await checkApart(inventory, spec.name);
  if (asked) await checkMatches(desired, asked);
  const stranded = planStrandedClaims(inventory);
  // A request picks the node only of an on-demand volume. For any other, it must agree with scheduled runs.
  const placement = await planPlacement(desired, stranded, onDemand ? asked : undefined);
  checkPlacement(placement, spec.name, asked);
  const steps = answerSteps(desired, placement);
  return mergePlans([{ steps, warnings: placement.warnings }, stranded]);
}

/** The steps that answer `Volume Requested`. */
export async function planRequest(context: HostContext, request: VolumeRequest): Promise<VolumePlan> {
  const { volumes, csiVolumes } = context.cluster;
  const isNamed = ({ key }: { key: string }): boolean => key === request.volume;
  const csi = csiVolumes.find(isNamed);
  if (!csi || volumes.some(isNamed)) return planHostRequest(context, request);
  if ((request.id ?? request.node ?? request.capacity) !== undefined)
    throw forbidden(`"${csi.key}" is a CSI volume`, 'Leave out `id`, `node` and `capacity`.');
  return planCsiVolume(context, csi, { isRequested: true });
}
