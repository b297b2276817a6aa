import type { VolumeRequest } from '../../events/volume-requests.ts';
import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import { StewardError } from '../core/errors.ts';
import { select } from '../manifest/selection.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { wasCreatedFor, desiredVolume, type DesiredVolume } from './desired.ts';
import { announceRemoved, stepOf } from './host-steps.ts';
import type { ClusterContext, VolumeInventory } from './inventory.ts';
import { forgetStep, namesakes } from './lost.ts';
import { readNotes } from './notes.ts';
import { lastRequestTime, releaseVolume } from './release-guard.ts';
import { declarationFor, forbidden, inventoryFor, nodesChosenBy } from './requests.ts';
import { claimedBy, type VolumePlan, type VolumeStep } from './step.ts';

function checkUnclaimed({ claims }: VolumeInventory, { id, name, allocations }: HostVolume): void {
  const refusal = (why: string, remedy: string): StewardError =>
    new StewardError('claimed', `${name} stays. ${why}`, { remedy });
  if (allocations.length > 0) throw refusal(claimedBy(allocations), 'Stop its job, then release it again.');
  const sticky = claims.find(({ volumeId }) => volumeId === id);
  if (!sticky) return;
  const remedy = `Purge the job or run \`nomad volume claim delete -namespace ${sticky.namespace} ${sticky.id}\`, then release it again.`;
  throw refusal(`The job ${sticky.job} has a sticky claim on it.`, remedy);
}

function releaseStep(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  volume: HostVolume,
  time: number,
): VolumeStep {
  if (!inventory.allNodes.get(volume.nodeId)) return forgetStep(inventory, desired, volume);
  return stepOf(inventory, desired, volume.nodeId, { action: 'delete', fields: [] }, async () => {
    await releaseVolume(inventory, volume, time);
    announceRemoved(inventory, desired, volume);
  });
}

/**
 * V3: the only steps that delete data. Nomad does not see the `per_alloc` claims on a name such as `db[0]`, but such
 * a name cannot get here: only an on-demand volume is releasable, and its name ends in an id.
 */
export async function planRelease(context: ClusterContext, request: VolumeRequest): Promise<VolumePlan> {
  const { cluster } = context;
  const { volume: key, id } = request;
  const time = Date.parse(request.time);
  const declared = select('volume', key, [...cluster.volumes, ...cluster.csiVolumes], (one) => one.key);
  if (!('releasable' in declared && declared.releasable))
    throw forbidden(`"${key}" is not releasable`, 'Delete the volume yourself, if you mean to.');

  const declaration = declarationFor(context, request);
  const desired = desiredVolume(context, declaration, id === undefined ? undefined : { id });
  const { name } = desired.spec;
  const asked = request.node && new Set((await nodesChosenBy(context, request.node)).map((node) => node.id));
  const inventory = await inventoryFor(context, declaration, name);
  const existing = namesakes(inventory, desired);
  const volumes = existing.filter(({ nodeId }) => asked?.has(nodeId) ?? true);
  if (volumes.length === 0 && existing.length > 0)
    throw forbidden(`${name} is not on that node`, 'Name the node that has it, or none.');
  if (!volumes.every((volume) => wasCreatedFor(context, desired, volume)))
    throw forbidden(`"${key}" did not make the volume ${name}`, 'Delete it yourself, if you mean to.');

  // V6: an event may be delivered long after it was sent. Every copy counts, since a node that was down has no note.
  const requestTimes = await Promise.all(
    existing.map(async (volume) => lastRequestTime(volume, await readNotes(context, volume))),
  );
  if (requestTimes.some((requestedAt) => requestedAt >= time)) {
    const warning = `${cluster.name}: ${name} was requested at the time of this release or later, and stays.`;
    return mergePlans([{ warnings: [warning] }]);
  }
  for (const volume of volumes) checkUnclaimed(inventory, volume);
  return mergePlans([{ steps: volumes.map((volume) => releaseStep(inventory, desired, volume, time)) }]);
}
