import type { VolumeRequest } from '../../../events/volume-requests.ts';
import {
  listHostVolumes,
  readHostVolumes,
  type HostVolume,
  type HostVolumeSpec,
} from '../../clients/nomad/host-volumes.ts';
import { describeNode } from '../../clients/nomad/nodes.ts';
import { shortId } from '../../core/wording.ts';
import { ID_PLACEHOLDER, type HostVolumeDeclaration } from '../../manifest/volumes.ts';
import type { Change } from '../../reconcile/plan.ts';
import type { Run } from '../../run/run.ts';
import {
  qualified,
  showCapabilities,
  showSize,
  stepIn,
  type VolumeStep,
  type Write,
  type Writer,
} from '../common/step.ts';
import type { VolumeInventory } from './inventory.ts';
import { asConstraint, markOf, nameOf, type Mark } from './ownership.ts';

/** A volume that should exist, on as many nodes as its declaration counts. */
export interface DesiredVolume {
  readonly inventory: VolumeInventory;
  readonly declaration: HostVolumeDeclaration;
  readonly spec: HostVolumeSpec;
  readonly mark: Mark;
  /** The volumes that have its name, on any node and in any namespace. */
  readonly existing: readonly HostVolume[];
  /** Those of them that are in its namespace. */
  readonly namesakes: readonly HostVolume[];
  /** Protects a new volume from releases that are older than the request for it. */
  readonly recordRequest?: (writer: Writer, volume: HostVolume) => Promise<void>;
}

/** All that a request chooses about an on-demand volume, besides its node (V4). */
type RequestChoices = Partial<Pick<VolumeRequest, 'id' | 'capacity' | 'time'>>;

export function desiredVolume(
  inventory: VolumeInventory,
  declaration: HostVolumeDeclaration,
  { id, capacity: asked = 0, time }: RequestChoices = {},
): DesiredVolume {
  const { key, hostPath, capacityMin = 0, capacityMax = 0 } = declaration;
  const name = nameOf(declaration, id);
  const existing = inventory.volumes.get(name) ?? [];
  // An on-demand volume never shrinks, so the order of requests does not matter.
  const capacity = id ? Math.max(asked, ...existing.map((volume) => volume.capacityMin ?? 0)) : 0;
  const mark = { steward: inventory.steward, volume: key, id, requestedAt: id && time };
  const spec = {
    ...declaration,
    name,
    hostPath: id ? hostPath?.replaceAll(ID_PLACEHOLDER, () => id) : hostPath,
    capacityMin: Math.max(capacityMin, capacity),
    capacityMax: Math.max(capacityMax, capacity),
    // Not the declared ones: Nomad 2.0.1 would refuse every update once the node had stopped meeting them.
    constraints: [asConstraint(mark)],
  };
  const namesakes = existing.filter(({ namespace }) => namespace === spec.namespace);
  return { inventory, declaration, spec, mark, existing, namesakes };
}

/** The same volume, marked as the successor of one whose node is lost (V8). */
export function inPlaceOf(desired: DesiredVolume, lost: HostVolume): DesiredVolume {
  const mark = { ...desired.mark, replaces: { volumeId: lost.id, nodeId: lost.nodeId } };
  return { ...desired, mark, spec: { ...desired.spec, constraints: [asConstraint(mark)] } };
}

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

function describeVolume({ inventory, spec }: DesiredVolume, nodeId: string | undefined): string {
  const name = qualified(spec.namespace, spec.name);
  if (nodeId === undefined) return name;
  const node = inventory.allNodes.get(nodeId);
  return `${name} on ${node ? describeNode(node) : `lost node ${shortId(nodeId)}`}`;
}

export const warningFor = (desired: DesiredVolume, text: string, nodeId?: string): string =>
  `${desired.inventory.cluster.name}: ${KIND} ${describeVolume(desired, nodeId)} ${text}`;

export const stepOf = (
  desired: DesiredVolume,
  nodeId: string | undefined,
  change: Pick<Change, 'action' | 'blocked'> & Partial<Change>,
  write?: Write,
): VolumeStep => ({
  ...stepIn(desired.inventory, { kind: KIND, name: describeVolume(desired, nodeId), ...change }, write),
  identity: { volume: desired.mark.volume, id: desired.mark.id, nodeId },
});

const eventDetail = ({ inventory, mark }: DesiredVolume, { id, name, namespace, nodeId }: HostVolume) => ({
  cluster: inventory.cluster.name,
  volume: mark.volume,
  id: mark.id,
  name,
  namespace,
  volumeId: id,
  nodeId,
});

/** A new volume says whose place it takes (V8). What a registered path holds is not known. */
export function announceReady(
  run: Run,
  desired: DesiredVolume,
  volume: HostVolume,
  { isNew = false } = {},
): void {
  const replaces = isNew ? markOf(volume)?.replaces : undefined;
  const succession = replaces && { replaces, ...(volume.pluginId && { empty: true }) };
  run.publish({ type: 'Volume Ready', detail: { ...eventDetail(desired, volume), ...succession } });
}

export function announceRemoved(
  run: Run,
  desired: DesiredVolume,
  volume: HostVolume,
  replacedBy?: string,
): void {
  run.publish({ type: 'Volume Removed', detail: { ...eventDetail(desired, volume), replacedBy } });
}

/** The volumes of this name that are now on certain nodes. */
export async function readSameName(
  { inventory: { nomad }, spec }: DesiredVolume,
  isOn: (nodeId: string) => boolean,
): Promise<HostVolume[]> {
  const stubs = await listHostVolumes(nomad, spec.namespace, spec.name);
  return readHostVolumes(
    nomad,
    stubs.filter(({ name, nodeId }) => name === spec.name && isOn(nodeId)),
  );
}
