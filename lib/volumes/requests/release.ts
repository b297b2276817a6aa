import type { VolumeRequest } from '../../../events/volume-requests.ts';
import type { HostVolume } from '../../clients/nomad/host-volumes.ts';
import { StewardError } from '../../core/errors.ts';
import { select } from '../../manifest/selection.ts';
import { claimedBy, type VolumePlan } from '../common/step.ts';
import { announceRemoved, stepOf } from '../host/desired.ts';
import type { HostContext, VolumeInventory } from '../host/inventory.ts';
import { deleteClaimCommand, forgetStep } from '../host/lost.ts';
import { wasMadeBy } from '../host/ownership.ts';
import { outranksRelease, releaseVolume } from './guard.ts';
import { readHistory } from './history.ts';
import { declarationFor, forbidden, nodesChosenBy, readRequested } from './request.ts';
import { noteStep } from './upkeep.ts';

function checkUnclaimed({ cluster, claims }: VolumeInventory, { id, name, allocations }: HostVolume): void {
  const refusal = (why: string, remedy: string): StewardError =>
    new StewardError('claimed', `${name} stays. ${why}`, { remedy });
  if (allocations.length > 0) throw refusal(claimedBy(allocations), 'Stop its job, then release it again.');
  const sticky = claims.find(({ volumeId }) => volumeId === id);
  if (!sticky) return;
  const remedy = `Purge the job or run \`${deleteClaimCommand(cluster.name, sticky)}\`, then release it again.`;
  throw refusal(`The job ${sticky.job} has a sticky claim on it.`, remedy);
}

/**
 * V3: the only steps that delete data. Nomad does not see the `per_alloc` claims on a name such as `db[0]`, but such
 * a name cannot get here: only an on-demand volume is releasable, and its name ends in an id.
 */
export async function planRelease(context: HostContext, request: VolumeRequest): Promise<VolumePlan> {
  const { cluster } = context;
  const { volume: key } = request;
  const time = Date.parse(request.time);
  const declared = select('volume', key, [...cluster.volumes, ...cluster.csiVolumes], (one) => one.key);
  if (!('releasable' in declared && declared.releasable))
    throw forbidden(`"${key}" is not releasable`, 'Delete the volume yourself, if you mean to.');

  const declaration = declarationFor(context, request);
  const asked = request.node && new Set((await nodesChosenBy(context, request.node)).map((node) => node.id));
  const desired = await readRequested(context, declaration, request);
  const { inventory, spec, namesakes } = desired;
  const volumes = namesakes.filter(({ nodeId }) => asked?.has(nodeId) ?? true);
  if (volumes.length === 0 && namesakes.length > 0)
    throw forbidden(`${spec.name} is not on that node`, 'Name the node that has it, or none.');
  if (!volumes.every((volume) => wasMadeBy(context, declaration, volume)))
    throw forbidden(`"${key}" did not make the volume ${spec.name}`, 'Delete it yourself, if you mean to.');

  // An event may be delivered long after it was sent (V6). Every copy counts, since one may have missed a request.
  const histories = await Promise.all(
    namesakes.map((one) => readHistory(context.reader, context.nomad, one)),
  );
  const noteSteps = histories.flatMap(({ notes }) => notes.flatMap((note) => noteStep(inventory, note)));
  if (histories.some((history) => outranksRelease(history, time))) {
    const warning = `${cluster.name}: ${spec.name} was requested at the time of this release or later, and stays.`;
    return { steps: noteSteps, warnings: [warning] };
  }
  for (const volume of volumes) checkUnclaimed(inventory, volume);
  const steps = volumes.map((volume) => {
    if (!inventory.allNodes.get(volume.nodeId)) return forgetStep(desired, volume);
    return stepOf(desired, volume.nodeId, { action: 'delete' }, async (writer) => {
      await releaseVolume(writer, volume, time);
      announceRemoved(writer.run, desired, volume);
    });
  });
  return { steps: [...steps, ...noteSteps.map((step) => ({ ...step, after: steps }))] };
}
