import type { HostVolume } from '../../clients/nomad/host-volumes.ts';
import { asCredential, shellQuoted } from '../../core/wording.ts';
import type { VolumeStep } from '../common/step.ts';
import { stepOf, type DesiredVolume } from './desired.ts';
import { awaitingSuccessor } from './lost.ts';
import { isUp, matchesPoolAndId } from './nodes.ts';
import { wasMadeBy } from './ownership.ts';
import { deleteCommand, registerCommand } from './recovery.ts';

/** D1: under `hold`, no volume is made while another of its name has data that jobs would then go without. */

function heldStep(desired: DesiredVolume, volume: HostVolume, why: string, waysOn: string): VolumeStep {
  const blocked = `${why}, and no empty volume takes its place unless you say so. ${waysOn}`;
  return { ...stepOf(desired, volume.nodeId, { action: 'create', blocked }), isHeld: true };
}

function outOfReachStep(desired: DesiredVolume, volume: HostVolume): VolumeStep {
  const { inventory, declaration, mark } = desired;
  const node = inventory.allNodes.get(volume.nodeId);
  const nomad = asCredential(inventory.cluster.name, 'nomad');
  const register = registerCommand(inventory.steward, declaration, mark.id, nomad);
  const purge = node ? 'purge the node and ' : '';
  return heldStep(
    desired,
    volume,
    `Its data was in ${shellQuoted(volume.hostPath ?? '')} on a node that is ${node?.status ?? 'gone'}`,
    `To keep the data, bring the node back, or register the directory where it now is: \`${register}\`. ` +
      `To accept an empty volume, ${purge}run \`${deleteCommand(inventory, volume)}\`, which erases the data if the node is back. For a cache, set \`whenNodeLost: replace\`.`,
  );
}

const passedOverStep = (desired: DesiredVolume, volume: HostVolume): VolumeStep =>
  heldStep(
    desired,
    volume,
    'Its node does not match the declaration',
    'To keep the data, make `constraints` and `pluginId` match that node. To accept an empty volume, set `whenNodeLost: replace`, or declare another `name`.',
  );

/** Whether another declaration of the same name counts a volume as its own. */
async function countsForAnother({ inventory, declaration }: DesiredVolume, volume: HostVolume) {
  const { cluster, allNodes } = inventory;
  const onNode = allNodes.all.filter(({ id }) => id === volume.nodeId);
  for (const other of cluster.volumes.filter((one) => one !== declaration)) {
    if (wasMadeBy(inventory, other, volume)) return true;
    if (other.name === volume.name && (await allNodes.matching(other, onNode)).length > 0) return true;
  }
  return false;
}

/** A volume that was adopted, or made under an earlier name or key, stops counting when its node stops matching. */
async function passedOver(desired: DesiredVolume, counted: ReadonlySet<string>): Promise<HostVolume[]> {
  const { inventory, declaration, namesakes } = desired;
  const uncounted = namesakes.filter(({ nodeId }) => {
    const node = inventory.allNodes.get(nodeId);
    return node && !counted.has(nodeId) && matchesPoolAndId(declaration, node);
  });
  const isAnothers = await Promise.all(uncounted.map((volume) => countsForAnother(desired, volume)));
  return uncounted.filter((_, index) => !isAnothers[index]);
}

/** A blocked step for each volume whose place stays open. `counted` are the nodes that have it, and `missing` more should. */
export async function heldSteps(
  desired: DesiredVolume,
  counted: ReadonlySet<string>,
  missing: number,
): Promise<VolumeStep[]> {
  const { count, whenNodeLost } = desired.declaration;
  if (whenNodeLost !== 'hold' || (missing === 0 && count !== 'all')) return [];
  // `count: all` keeps no place for a node that is down, and its replacement usually joins before it is purged.
  const down = desired.existing.filter(({ nodeId }) => {
    const node = desired.inventory.allNodes.get(nodeId);
    return count === 'all' && missing > 0 && node && !isUp(node) && counted.has(nodeId);
  });
  const unmatched = count === 'all' ? [] : await passedOver(desired, counted);
  return [
    ...[...awaitingSuccessor(desired), ...down].map((volume) => outOfReachStep(desired, volume)),
    ...unmatched.map((volume) => passedOverStep(desired, volume)),
  ];
}
