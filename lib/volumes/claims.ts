import { answered } from '../clients/http/request.ts';
import {
  deleteStickyClaim,
  evaluateJob,
  type HostVolume,
  type StickyClaim,
} from '../clients/nomad/host-volumes.ts';
import { messageOf, StewardError } from '../core/errors.ts';
import { shortId } from '../core/wording.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import type { VolumeInventory } from './inventory.ts';
import { checkStillLost, ownerOf } from './lost.ts';
import { qualified, type VolumePlan, type VolumeStep } from './step.ts';

/** A job with a sticky volume waits for the very volume that it had, and never takes its replacement. */

const evaluateCommand = ({ namespace, job }: StickyClaim): string =>
  `\`nomad job eval -namespace ${namespace} ${job}\``;

/**
 * It does not wait for the replacement. A node that reports a new volume wakes the jobs that are blocked, so the job
 * then gets going even with a credential that may not evaluate it.
 */
function deleteClaimStep(
  inventory: VolumeInventory,
  { key }: HostVolumeDeclaration,
  claim: StickyClaim,
  lost: HostVolume | undefined,
): VolumeStep {
  const { run, cluster, nomad } = inventory;
  const name = `of ${qualified(claim.namespace, claim.job)} on ${claim.volumeName} (${shortId(claim.volumeId)})`;
  return {
    identity: { cluster: cluster.name, volume: key, nodeId: lost?.nodeId },
    change: { cluster: cluster.name, kind: 'sticky claim', name, action: 'delete', fields: [] },
    needs: [],
    async write() {
      if (lost) await checkStillLost(inventory, lost.nodeId);
      await deleteStickyClaim(nomad, claim);
      await evaluateJob(nomad, claim).catch((error: unknown) => {
        const remedy = `If the job stays pending, run ${evaluateCommand(claim)}.`;
        if (!answered(error, 403)) throw new StewardError('rejected', messageOf(error), { remedy });
        run.log.warn(`${cluster.name}: the job ${claim.job} is rid of its sticky claim. ${remedy}`);
      });
    },
  };
}

/** Deletes the sticky claims on volumes that are lost or gone, under `forgetLostNodes`, or else warns of them. */
export function planStrandedClaims(inventory: VolumeInventory): VolumePlan {
  const { cluster, volumes, allNodes, claims } = inventory;
  const byId = new Map([...volumes.values()].flat().map((volume) => [volume.id, volume]));
  const declarationOf = ({ namespace, volumeName }: StickyClaim): HostVolumeDeclaration | undefined =>
    cluster.volumes.find(
      ({ name, onDemand, ...declared }) =>
        declared.namespace === namespace &&
        (onDemand ? volumeName.startsWith(`${name}-`) : volumeName === name),
    );
  return mergePlans(
    claims.map((claim): Partial<VolumePlan> => {
      const volume = byId.get(claim.volumeId);
      if (volume && allNodes.get(volume.nodeId)) return {};
      const declaration = volume ? ownerOf(inventory, volume) : declarationOf(claim);
      const isHeld = volume && declaration?.whenNodeLost === 'hold';
      if (declaration && cluster.forgetLostNodes && !isHeld)
        return { steps: [deleteClaimStep(inventory, declaration, claim, volume)] };
      const warning =
        `${cluster.name}: the job ${claim.job} has a sticky claim on a host volume ${claim.volumeName} that is gone. ` +
        `Run \`nomad volume claim delete -namespace ${claim.namespace} ${claim.id}\` and ${evaluateCommand(claim)} to let it use another.`;
      return { warnings: [warning] };
    }),
  );
}
