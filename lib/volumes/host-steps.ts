import {
  listHostVolumes,
  readHostVolumes,
  writeHostVolume,
  type HostVolume,
  type HostVolumeSpec,
  type HostVolumeStub,
} from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import { shortId } from '../core/wording.ts';
import { differences, type Change } from '../reconcile/plan.ts';
import { mayBeRegistered, onPathOf, type Adoption } from './adoption.ts';
import { wasCreatedFor, type DesiredVolume } from './desired.ts';
import type { VolumeInventory } from './inventory.ts';
import { markOf } from './mark.ts';
import { describeNode } from './nodes.ts';
import { recordRequest } from './release-guard.ts';
import { claimedBy, qualified, showCapabilities, showSize, tooLarge, type VolumeStep } from './step.ts';

/** How long to wait for the servers to list a volume that another run has just created. */
const OTHER_RUN_TIMEOUT = 5 * SECOND;
const KIND = 'host volume';
const IMMUTABLE = new Set(['namespace', 'nodeId', 'nodePool']);

/** A plugin chooses the path and the capacity of a volume that it creates. */
const comparable = (spec: HostVolumeSpec): object => ({
  pluginId: spec.pluginId,
  ...(!spec.pluginId && { hostPath: spec.hostPath, capacity: showSize(spec.capacity) }),
  capacityMin: showSize(spec.capacityMin),
  capacityMax: showSize(spec.capacityMax),
  capabilities: showCapabilities(spec.capabilities),
  parameters: spec.parameters,
});

function describeVolume(
  { allNodes }: VolumeInventory,
  { spec }: DesiredVolume,
  nodeId: string | undefined,
): string {
  const name = qualified(spec.namespace, spec.name);
  if (nodeId === undefined) return name;
  const node = allNodes.get(nodeId);
  return `${name} on ${node ? describeNode(node) : `lost node ${shortId(nodeId)}`}`;
}

export const warningFor = (
  inventory: VolumeInventory,
  desired: DesiredVolume,
  text: string,
  nodeId?: string,
): string => `${inventory.cluster.name}: ${KIND} ${describeVolume(inventory, desired, nodeId)} ${text}`;

export function stepOf(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  nodeId: string | undefined,
  change: Pick<Change, 'action' | 'fields' | 'blocked'>,
  write: () => Promise<void> = () => Promise.resolve(),
): VolumeStep {
  const name = describeVolume(inventory, desired, nodeId);
  return {
    identity: { ...desired.identity, nodeId },
    change: { cluster: inventory.cluster.name, kind: KIND, name, ...change },
    needs: [],
    write,
  };
}

const eventDetail = ({ identity }: DesiredVolume, { id, name, namespace, nodeId }: HostVolumeStub) => ({
  ...identity,
  name,
  namespace,
  volumeId: id,
  nodeId,
});

/** V8: a new volume says whose place it takes. What a registered path holds is not known. */
export function announceReady(
  { run }: VolumeInventory,
  desired: DesiredVolume,
  volume: HostVolume,
  { isNew }: { isNew: boolean },
): void {
  const replaces = isNew ? markOf(volume)?.replaces : undefined;
  const succession = replaces && { replaces, ...(volume.pluginId && { empty: true }) };
  run.publish({ type: 'Volume Ready', detail: { ...eventDetail(desired, volume), ...succession } });
}

export function announceRemoved(
  { run }: VolumeInventory,
  desired: DesiredVolume,
  volume: HostVolume,
  replacedBy?: string,
): void {
  run.publish({
    type: 'Volume Removed',
    detail: { ...eventDetail(desired, volume), ...(replacedBy && { replacedBy }) },
  });
}

const lostRace = (how: string): StewardError =>
  new StewardError('conflict', `Another run has just made this volume ${how}`, { remedy: 'Run again.' });

/** The volumes of this name that are now on certain nodes. */
export async function readSameName(
  { nomad }: VolumeInventory,
  { spec }: DesiredVolume,
  isOn: (nodeId: string) => boolean,
): Promise<HostVolume[]> {
  const stubs = await listHostVolumes(nomad, spec.namespace, spec.name);
  return readHostVolumes(
    nomad,
    stubs.filter(({ name, nodeId }) => name === spec.name && isOn(nodeId)),
  );
}

/** V1: when several runs create one name on one node, only one succeeds. The others adopt its volume. */
async function createOrAdopt(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  node: Node,
): Promise<HostVolume> {
  try {
    return await writeHostVolume(inventory.nomad, desired.spec, node.id);
  } catch (error) {
    if (!hasCode(error, 'name-conflict')) throw error;
    const [made] = await readSameName(inventory, desired, (nodeId) => nodeId === node.id);
    if (!made) throw error;
    if (differences(comparable(made), comparable(desired.spec)).length > 0)
      throw lostRace('with other settings');
    return made;
  }
}

/** `plannedNodeIds` are the nodes that have a volume of this name, or will get one from the plan. */
export function createStep(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  node: Node,
  plannedNodeIds: ReadonlySet<string>,
  namespaceFault: string | undefined,
): VolumeStep {
  const { spec, declaration, mark } = desired;
  const blocked =
    node.volumes.get(spec.name) === 'static'
      ? "The node's agent configures a static host volume of this name, which it would replace. Remove that first."
      : namespaceFault;

  async function isMadeElsewhere(): Promise<boolean> {
    if (declaration.count === 'all') return false;
    const others = await readSameName(inventory, desired, (nodeId) => !plannedNodeIds.has(nodeId));
    return others.some((volume) => wasCreatedFor(inventory, desired, volume));
  }

  async function write(): Promise<void> {
    // An event may have created the volume while this plan waited for approval.
    if (await isMadeElsewhere()) throw lostRace('on another node');
    const isTaken = (error: unknown): boolean => hasCode(error, 'name-conflict');
    const made = await retry(
      inventory.run,
      OTHER_RUN_TIMEOUT,
      () => createOrAdopt(inventory, desired, node),
      isTaken,
    );
    // A volume that was adopted has the time of another request in its mark.
    await recordRequest(inventory, desired, made);
    await inventory.readiness.waitFor(made);
    // Nomad has no conditional write that spans nodes, so two runs that disagree can only be caught afterwards.
    if (await isMadeElsewhere()) {
      throw new StewardError('surplus', 'Another run made this volume on another node at the same moment', {
        remedy: 'Delete the one that you do not want.',
      });
    }
    announceReady(inventory, desired, made, { isNew: true });
  }

  const fields = differences(undefined, { ...comparable(spec), replaces: mark.replaces?.volumeId });
  return stepOf(inventory, desired, node.id, { action: 'create', fields, blocked }, write);
}

export function unplacedStep(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  blocked: string,
): VolumeStep {
  const fields = differences(undefined, comparable(desired.spec));
  return stepOf(inventory, desired, undefined, { action: 'create', fields, blocked });
}

function whyBlocked(spec: HostVolumeSpec, volume: HostVolume, fields: Change['fields']): string | undefined {
  if (fields.some(({ field }) => field === 'pluginId'))
    return 'Nomad would take another `pluginId`, or a switch between it and `hostPath`, and leave the data behind. Put it back, declare another name, or move the data and delete the volume yourself.';
  const fixed = fields.find(({ field }) => IMMUTABLE.has(field));
  if (fixed)
    return `A volume's \`${fixed.field}\` cannot change. Put it back, declare another name, or move the data and delete the volume yourself.`;
  if (volume.allocations.length > 0)
    return `${claimedBy(volume.allocations)} Nomad updates no volume in use, so stop its job first.`;
  return tooLarge(volume.capacity, spec.capacityMax);
}

/** V7: a plugin that never made the volume answers an update with a new path. The old one is then put back. */
async function updateInPlace(
  { nomad }: VolumeInventory,
  wanted: HostVolumeSpec,
  volume: HostVolume,
): Promise<void> {
  const { hostPath } = await writeHostVolume(nomad, wanted, volume.nodeId, volume.id);
  if (!wanted.pluginId || hostPath === volume.hostPath) return;
  await writeHostVolume(nomad, onPathOf(volume, wanted), volume.nodeId, volume.id);
  throw new StewardError('blocked', `Its plugin moved it to ${hostPath}, and Steward has put it back`, {
    remedy: `Declare \`hostPath: ${volume.hostPath}\`.`,
  });
}

/** V7: what a plan must say of an update that may move the volume. */
export const riskOfMoving = ({ wanted }: Adoption, volume: HostVolume): string[] =>
  wanted.pluginId && mayBeRegistered(volume)
    ? [
        `is updated through its plugin, which would move it if it was only registered. If it was, first declare \`hostPath: ${volume.hostPath}\`.`,
      ]
    : [];

/** Nothing, for a volume that is ready and as declared (V5). */
export function updateStep(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  volume: HostVolume,
  node: Node,
  { current, wanted }: Adoption,
): VolumeStep | undefined {
  const { spec, declaration } = desired;
  // Nomad still says `ready` of a missing volume that was its node's last.
  const state = volume.state === 'ready' && !node.volumes.has(spec.name) ? 'unavailable' : volume.state;
  const place = { namespace: volume.namespace, nodeId: node.id, nodePool: node.pool };
  const { namespace, nodeId = '', nodePool = node.pool } = declaration;
  const fields = differences(
    { ...place, ...comparable(current), state },
    {
      namespace,
      nodeId: node.id.startsWith(nodeId) ? node.id : nodeId,
      nodePool,
      ...comparable(wanted),
      state: 'ready',
    },
  );
  if (fields.length === 0) return undefined;
  const onlyWaits = state === 'pending' && fields.length === 1;
  const blocked = onlyWaits ? undefined : whyBlocked(wanted, volume, fields);
  return stepOf(inventory, desired, node.id, { action: 'update', fields, blocked }, async () => {
    if (!onlyWaits) await updateInPlace(inventory, wanted, volume);
    await inventory.readiness.waitFor(volume);
    announceReady(inventory, desired, volume, { isNew: state === 'pending' });
  });
}
