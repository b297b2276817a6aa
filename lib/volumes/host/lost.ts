import { answered } from '../../clients/http/request.ts';
import {
  deleteHostVolume,
  deleteStickyClaim,
  evaluateJob,
  type HostVolume,
  type StickyClaim,
} from '../../clients/nomad/host-volumes.ts';
import { readProperties } from '../../clients/nomad/nodes.ts';
import { messageOf, StewardError } from '../../core/errors.ts';
import { asCredential, shortId } from '../../core/wording.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { mergePlans } from '../../reconcile/plan.ts';
import { qualified, stepIn, type ClusterContext, type VolumePlan, type VolumeStep } from '../common/step.ts';
import { announceRemoved, readSameName, stepOf, warningFor, type DesiredVolume } from './desired.ts';
import type { VolumeInventory } from './inventory.ts';
import { belongsTo, markOf, ownerOf, takesName } from './ownership.ts';
import { deleteCommand } from './recovery.ts';

/** A volume is lost once Nomad no longer knows its node. Its record is then all that tells of the loss (V8). */
const lostNamesakes = ({ inventory, namesakes }: DesiredVolume): HostVolume[] =>
  namesakes.filter(({ nodeId }) => !inventory.allNodes.get(nodeId));

const successorAmong = (volumes: readonly HostVolume[], lost: HostVolume): HostVolume | undefined =>
  volumes.find((volume) => markOf(volume)?.replaces?.volumeId === lost.id);

/** The lost volumes whose place a new one would take, the newest first. */
export function awaitingSuccessor(desired: DesiredVolume): HostVolume[] {
  const { inventory, declaration, namesakes } = desired;
  return lostNamesakes(desired)
    .filter((volume) => belongsTo(inventory, volume, declaration) && !successorAmong(namesakes, volume))
    .toSorted((a, b) => b.createdAt - a.createdAt);
}

/** Nomad would pass even a forced delete on to a node that has come back, which would erase the data (V3). */
async function checkStillLost({ nomad }: ClusterContext, { nodeId }: HostVolume): Promise<void> {
  if (await readProperties(nomad, nodeId))
    throw new StewardError('conflict', 'The node is back, so its volume stays', { remedy: 'Run again.' });
}

/** Deletes the record of a lost volume. */
export const forgetStep = (desired: DesiredVolume, volume: HostVolume): VolumeStep =>
  stepOf(desired, volume.nodeId, { action: 'delete' }, async ({ run, nomad }) => {
    const successor = successorAmong(await readSameName(desired, () => true), volume);
    await checkStillLost(desired.inventory, volume);
    await deleteHostVolume(nomad, volume, { force: true });
    announceRemoved(run, desired, volume, successor?.id);
  });

/** What becomes of the lost volumes that a placement has looked at. */
interface Succession {
  /** The step that makes each one's successor. */
  readonly planned?: ReadonlyMap<HostVolume, VolumeStep>;
  /** Those whose place stays open, for want of a node. */
  readonly unplaced?: readonly HostVolume[];
}

function planLostVolume(desired: DesiredVolume, volume: HostVolume, succession: Succession): VolumePlan {
  const { inventory, declaration, spec, namesakes } = desired;
  const successorStep = succession.planned?.get(volume);
  const successor = successorStep?.identity ?? successorAmong(namesakes, volume);
  const isOwn = ownerOf(inventory, volume) === declaration;
  if (!isOwn && !successorStep) return {};

  const warnings: string[] = [];
  const warn = (text: string): void => void warnings.push(warningFor(desired, text, volume.nodeId));
  const newVolume = spec.pluginId ? 'a new, empty volume' : 'a new volume, with whatever its path holds,';
  if (successor?.nodeId)
    warn(
      `has gone with its data, and ${newVolume} takes its place on the node ${shortId(successor.nodeId)}.`,
    );
  if (!isOwn) return { warnings };

  if (declaration.whenNodeLost === 'hold')
    warn(`is only a record now. Run \`${deleteCommand(inventory, volume)}\` to drop it.`);
  else if (!inventory.cluster.forgetLostNodes)
    warn('is only a record now. Set `forgetLostNodes` to drop it.');
  else if (succession.unplaced?.includes(volume)) warn('stays on record until another takes its place.');
  else
    return {
      steps: [{ ...forgetStep(desired, volume), needs: successorStep ? [successorStep] : [] }],
      warnings,
    };
  return { warnings };
}

/** Warns of a declaration's lost volumes or, with `forgetLostNodes`, deletes each record that awaits no successor. */
export const planLost = (desired: DesiredVolume, succession: Succession = {}): VolumePlan =>
  mergePlans(lostNamesakes(desired).map((volume) => planLostVolume(desired, volume, succession)));

const evaluateCommand = (cluster: string, { namespace, job }: StickyClaim): string =>
  asCredential(cluster, `nomad job eval -namespace ${namespace}`, job);

export const deleteClaimCommand = (cluster: string, { namespace, id }: StickyClaim): string =>
  asCredential(cluster, `nomad volume claim delete -namespace ${namespace}`, id);

function deleteClaimStep(
  inventory: VolumeInventory,
  { key }: HostVolumeDeclaration,
  claim: StickyClaim,
  lost: HostVolume | undefined,
): VolumeStep {
  const name = `of ${qualified(claim.namespace, claim.job)} on ${claim.volumeName} (${shortId(claim.volumeId)})`;
  const step = stepIn(inventory, { kind: 'sticky claim', name, action: 'delete' }, async ({ run, nomad }) => {
    if (lost) await checkStillLost(inventory, lost);
    await deleteStickyClaim(nomad, claim);
    await evaluateJob(nomad, claim).catch((error: unknown) => {
      const remedy = `If the job stays pending, run \`${evaluateCommand(nomad.cluster, claim)}\`.`;
      if (!answered(error, 403)) throw new StewardError('rejected', messageOf(error), { remedy });
      run.log.warn(`${nomad.cluster}: the job ${claim.job} is rid of its sticky claim. ${remedy}`);
    });
  });
  const unclaims = qualified(claim.namespace, claim.volumeName);
  return { ...step, unclaims, identity: { volume: key, nodeId: lost?.nodeId } };
}

/**
 * A job with a sticky volume waits for the very volume that it had, and never takes its replacement. So its claim on
 * one that is lost or gone is deleted, under `forgetLostNodes`, or else warned of.
 */
export function planStrandedClaims(inventory: VolumeInventory): VolumePlan {
  const { cluster, byId, allNodes, claims } = inventory;
  return mergePlans(
    claims.map((claim): VolumePlan => {
      const volume = byId.get(claim.volumeId);
      if (volume && allNodes.get(volume.nodeId)) return {};
      const declaration = volume
        ? ownerOf(inventory, volume)
        : cluster.volumes.find(
            (one) => one.namespace === claim.namespace && takesName(one, claim.volumeName),
          );
      const isHeld = volume && declaration?.whenNodeLost === 'hold';
      if (declaration && cluster.forgetLostNodes && !isHeld)
        return { steps: [deleteClaimStep(inventory, declaration, claim, volume)] };
      const warning =
        `${cluster.name}: the job ${claim.job} has a sticky claim on a host volume ${claim.volumeName} that is gone. ` +
        `Run \`${deleteClaimCommand(cluster.name, claim)}\` and \`${evaluateCommand(cluster.name, claim)}\` to let it use another.`;
      return { warnings: [warning] };
    }),
  );
}
