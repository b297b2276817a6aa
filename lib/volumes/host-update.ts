import { writeHostVolume, type HostVolume, type HostVolumeSpec } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { differences, type Change } from '../reconcile/plan.ts';
import { mayBeRegistered, onPathOf, type Adoption } from './adoption.ts';
import type { DesiredVolume } from './desired.ts';
import { announceReady, comparable, stepOf } from './host-steps.ts';
import type { VolumeInventory } from './inventory.ts';
import { claimedBy, tooLarge, type VolumeStep } from './step.ts';

const IMMUTABLE = new Set(['namespace', 'nodeId', 'nodePool']);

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
  // When a node's only volume goes missing, Nomad still reports it as `ready`.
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
