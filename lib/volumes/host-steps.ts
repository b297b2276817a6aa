import {
  listHostVolumes,
  readHostVolumes,
  type HostVolume,
  type HostVolumeSpec,
  type HostVolumeStub,
} from '../clients/nomad/host-volumes.ts';
import { shortId } from '../core/wording.ts';
import type { Change } from '../reconcile/plan.ts';
import type { DesiredVolume } from './desired.ts';
import type { VolumeInventory } from './inventory.ts';
import { markOf } from './mark.ts';
import { describeNode } from './nodes.ts';
import { qualified, showCapabilities, showSize, type VolumeStep } from './step.ts';

const KIND = 'host volume';

/** A plugin chooses the path and the capacity of a volume that it creates. */
export const comparable = (spec: HostVolumeSpec): object => ({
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
