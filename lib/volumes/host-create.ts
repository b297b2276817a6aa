import { writeHostVolume, type HostVolume } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import { differences } from '../reconcile/plan.ts';
import { wasCreatedFor, type DesiredVolume } from './desired.ts';
import { announceReady, comparable, readSameName, stepOf } from './host-steps.ts';
import type { VolumeInventory } from './inventory.ts';
import { recordRequest } from './release-guard.ts';
import type { VolumeStep } from './step.ts';

/** How long to wait for the servers to list a volume that another run has just created. */
const OTHER_RUN_TIMEOUT = 5 * SECOND;

const lostRace = (how: string): StewardError =>
  new StewardError('conflict', `Another run has just made this volume ${how}`, { remedy: 'Run again.' });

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
