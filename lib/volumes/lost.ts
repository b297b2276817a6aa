import { deleteHostVolume, type HostVolume } from '../clients/nomad/host-volumes.ts';
import { readProperties } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { shortId } from '../core/wording.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { desiredVolume, wasCreatedFor, type DesiredVolume } from './desired.ts';
import { announceRemoved, readSameName, stepOf, warningFor } from './host-steps.ts';
import type { VolumeInventory } from './inventory.ts';
import { markOf } from './mark.ts';
import { matchesPoolAndId } from './nodes.ts';
import type { VolumePlan, VolumeStep } from './step.ts';

/** A volume is lost once Nomad no longer knows its node. Its record is then all that tells of the loss (V8). */

const isForeign = ({ run }: VolumeInventory, volume: HostVolume): boolean =>
  (markOf(volume)?.steward ?? run.manifest.name) !== run.manifest.name;

/** The declaration that made a volume or, as far as its record tells, adopted it. */
export function ownerOf(inventory: VolumeInventory, volume: HostVolume): HostVolumeDeclaration | undefined {
  const { volume: key, id } = markOf(volume) ?? {};
  const made = (declaration: HostVolumeDeclaration): boolean =>
    declaration.key === key &&
    declaration.onDemand === (id !== undefined) &&
    wasCreatedFor(inventory, desiredVolume(inventory, declaration, id ? { id } : undefined), volume);
  const adopted = (declaration: HostVolumeDeclaration): boolean =>
    !declaration.onDemand &&
    !isForeign(inventory, volume) &&
    declaration.name === volume.name &&
    declaration.namespace === volume.namespace &&
    matchesPoolAndId(declaration, { id: volume.nodeId, pool: volume.nodePool });
  return inventory.cluster.volumes.find(made) ?? inventory.cluster.volumes.find(adopted);
}

/** The volumes that have its name and namespace, on any node. */
export const namesakes = ({ volumes }: VolumeInventory, { spec }: DesiredVolume): HostVolume[] =>
  (volumes.get(spec.name) ?? []).filter(({ namespace }) => namespace === spec.namespace);

const lostNamesakes = (inventory: VolumeInventory, desired: DesiredVolume): HostVolume[] =>
  namesakes(inventory, desired).filter(({ nodeId }) => !inventory.allNodes.get(nodeId));

const successorAmong = (volumes: readonly HostVolume[], lost: HostVolume): HostVolume | undefined =>
  volumes.find((volume) => markOf(volume)?.replaces?.volumeId === lost.id);

/** The lost volumes whose place a new one would take, the newest first. */
export function awaitingSuccessor(inventory: VolumeInventory, desired: DesiredVolume): HostVolume[] {
  const { declaration } = desired;
  const all = namesakes(inventory, desired);
  // Someone who points `nodeId` at a new node has replaced the old one, which the declaration no longer matches.
  const wasRepointed = (volume: HostVolume): boolean =>
    Boolean(declaration.nodeId) && !declaration.onDemand && !isForeign(inventory, volume);
  return lostNamesakes(inventory, desired)
    .filter((volume) => (ownerOf(inventory, volume) ?? (wasRepointed(volume) && declaration)) === declaration)
    .filter((volume) => !successorAmong(all, volume))
    .toSorted((a, b) => b.createdAt - a.createdAt);
}

const deleteCommand = ({ id, namespace }: HostVolume): string =>
  `\`nomad volume delete -type host -force -namespace ${namespace} ${id}\``;

export function heldStep(inventory: VolumeInventory, desired: DesiredVolume, volume: HostVolume): VolumeStep {
  const blocked = `\`whenNodeLost\` is \`hold\`, so no empty volume takes its place. Bring its node back or, to go on without its data, run ${deleteCommand(volume)}.`;
  return {
    ...stepOf(inventory, desired, volume.nodeId, { action: 'create', fields: [], blocked }),
    isHeld: true,
  };
}

/** Nomad would pass even a forced delete on to a node that has come back, which would erase the data (V3). */
export async function checkStillLost({ nomad }: VolumeInventory, nodeId: string): Promise<void> {
  if (await readProperties(nomad, nodeId))
    throw new StewardError('conflict', 'The node is back, so its volume stays', { remedy: 'Run again.' });
}

/** Deletes the record of a lost volume. */
export function forgetStep(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  volume: HostVolume,
): VolumeStep {
  return stepOf(inventory, desired, volume.nodeId, { action: 'delete', fields: [] }, async () => {
    const successor = successorAmong(await readSameName(inventory, desired, () => true), volume);
    await checkStillLost(inventory, volume.nodeId);
    await deleteHostVolume(inventory.nomad, volume, { force: true });
    announceRemoved(inventory, desired, volume, successor?.id);
  });
}

/** What becomes of the lost volumes that a placement has looked at. */
export interface Succession {
  /** The step that makes each one's successor. */
  readonly planned?: ReadonlyMap<HostVolume, VolumeStep>;
  /** Those whose place stays open, for want of a node. */
  readonly unplaced?: readonly HostVolume[];
}

/** Warns of a declaration's lost volumes or, with `forgetLostNodes`, deletes each record that awaits no successor. */
export function planLost(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  { planned, unplaced = [] }: Succession = {},
): VolumePlan {
  const { declaration } = desired;
  const all = namesakes(inventory, desired);
  return mergePlans(
    lostNamesakes(inventory, desired).map((volume): Partial<VolumePlan> => {
      const successorStep = planned?.get(volume);
      const successorNodeId = successorStep?.identity.nodeId ?? successorAmong(all, volume)?.nodeId;
      const warn = (text: string): string[] => [warningFor(inventory, desired, text, volume.nodeId)];
      const newVolume = desired.spec.pluginId
        ? 'a new, empty volume'
        : 'a new volume, with whatever its path holds,';
      const lossWarnings = successorNodeId
        ? warn(
            `has gone with its data, and ${newVolume} takes its place on the node ${shortId(successorNodeId)}.`,
          )
        : [];

      if (ownerOf(inventory, volume) !== declaration) return { warnings: successorStep ? lossWarnings : [] };
      if (declaration.whenNodeLost === 'hold')
        return {
          warnings: [
            ...lossWarnings,
            ...warn(`is only a record now. Run ${deleteCommand(volume)} to drop it.`),
          ],
        };
      if (!inventory.cluster.forgetLostNodes)
        return {
          warnings: [...lossWarnings, ...warn('is only a record now. Set `forgetLostNodes` to drop it.')],
        };
      if (unplaced.includes(volume))
        return { warnings: warn('stays on record until another takes its place.') };
      return {
        steps: [{ ...forgetStep(inventory, desired, volume), needs: successorStep ? [successorStep] : [] }],
        warnings: lossWarnings,
      };
    }),
  );
}
