import { writeHostVolume, type HostVolume } from '../../clients/nomad/host-volumes.ts';
import type { Node } from '../../clients/nomad/nodes.ts';
import { SECOND } from '../../core/clock.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { retry } from '../../core/retry.ts';
import { differences, mergePlans } from '../../reconcile/plan.ts';
import { qualified, type VolumePlan, type VolumeStep, type Writer } from '../common/step.ts';
import {
  announceReady,
  comparable,
  inPlaceOf,
  readSameName,
  stepOf,
  warningFor,
  type DesiredVolume,
} from './desired.ts';
import { heldSteps } from './hold.ts';
import { awaitingSuccessor, planLost } from './lost.ts';
import { isUp } from './nodes.ts';
import { wasMadeBy } from './ownership.ts';
import { planUpdates, type Placement } from './update.ts';

/** How long to wait for the servers to list a volume that another run has just created. */
const OTHER_RUN_TIMEOUT = 5 * SECOND;

const lostRace = (how: string): StewardError =>
  new StewardError('conflict', `Another run has just made this volume ${how}`, { remedy: 'Run again.' });

/** V1: when several runs create one name on one node, only one succeeds. The others adopt its volume. */
async function createOrAdopt({ nomad }: Writer, desired: DesiredVolume, node: Node): Promise<HostVolume> {
  try {
    return await writeHostVolume(nomad, desired.spec, node.id);
  } catch (error) {
    if (!hasCode(error, 'name-conflict')) throw error;
    const [made] = await readSameName(desired, (nodeId) => nodeId === node.id);
    if (!made) throw error;
    if (differences(comparable(made), comparable(desired.spec)).length > 0)
      throw lostRace('with other settings');
    return made;
  }
}

/** `plannedNodeIds` are the nodes that have a volume of this name, or will get one from the plan. */
function createStep(
  desired: DesiredVolume,
  node: Node,
  plannedNodeIds: ReadonlySet<string>,
  namespaceFault: string | undefined,
): VolumeStep {
  const { inventory, spec, declaration, mark } = desired;
  const blocked =
    node.volumes.get(spec.name) === 'static'
      ? "The node's agent configures a static host volume of this name, which it would replace. Remove that first."
      : namespaceFault;

  async function isMadeElsewhere(): Promise<boolean> {
    if (declaration.count === 'all') return false;
    const others = await readSameName(desired, (nodeId) => !plannedNodeIds.has(nodeId));
    return others.some((volume) => wasMadeBy(inventory, declaration, volume));
  }

  async function write(writer: Writer): Promise<void> {
    // An event may have created the volume while this plan waited for approval.
    if (await isMadeElsewhere()) throw lostRace('on another node');
    const isTaken = (error: unknown): boolean => hasCode(error, 'name-conflict');
    const made = await retry(
      writer.run,
      OTHER_RUN_TIMEOUT,
      () => createOrAdopt(writer, desired, node),
      isTaken,
    );
    // A volume that was adopted has the time of another request in its mark.
    await desired.recordRequest?.(writer, made);
    await inventory.waitUntilReady(made);
    // Nomad has no conditional write that spans nodes, so two runs that disagree can only be caught afterwards.
    if (await isMadeElsewhere()) {
      throw new StewardError('surplus', 'Another run made this volume on another node at the same moment', {
        remedy: 'Delete the one that you do not want.',
      });
    }
    announceReady(writer.run, desired, made, { isNew: true });
  }

  const fields = differences(undefined, { ...comparable(spec), replaces: mark.replaces?.volumeId });
  return stepOf(desired, node.id, { action: 'create', fields, blocked }, write);
}

function unplacedStep(desired: DesiredVolume, blocked: string): VolumeStep {
  const fields = differences(undefined, comparable(desired.spec));
  return stepOf(desired, undefined, { action: 'create', fields, blocked });
}

/**
 * V1: runs that overlap must pick the same nodes, though one may see a node that joined after the other looked. So the
 * oldest nodes come first. A node that reports the name comes before them, since the data may be there.
 */
function inOrderOfChoice(nodes: readonly Node[], name: string, asked?: Node): Node[] {
  function rank(node: Node): number {
    if (node.id === asked?.id) return 0;
    if (node.volumes.has(name)) return 1;
    return node.isOutOfService ? 3 : 2;
  }
  return nodes.toSorted((a, b) => rank(a) - rank(b) || a.seniority - b.seniority);
}

/**
 * A node that reports a new volume wakes the jobs that are blocked, and with a credential that may not evaluate them
 * nothing else does. So their sticky claims must be gone by then.
 */
const claimsOn = ({ spec }: DesiredVolume, { steps = [] }: VolumePlan): VolumeStep[] =>
  steps.filter(({ unclaims }) => unclaims === qualified(spec.namespace, spec.name));

/** Updates existing volumes, and creates more until `count` is met. `asked` is the node that a request named. */
export async function planPlacement(
  desired: DesiredVolume,
  stranded: VolumePlan,
  asked?: Node,
): Promise<Placement> {
  const { inventory, declaration, spec, existing } = desired;
  const { count } = declaration;
  const { allNodes } = inventory;
  const updates = await planUpdates(desired);
  const { nodesWithVolume } = updates;
  const places = count === 'all' ? Infinity : Math.max(0, count - nodesWithVolume.size);
  const free = places > 0 ? allNodes.all.filter((node) => isUp(node) && !nodesWithVolume.has(node.id)) : [];
  const chosen = await allNodes.matching(declaration, inOrderOfChoice(free, spec.name, asked), places);
  const missing = count === 'all' ? chosen.length : places;

  const held = await heldSteps(desired, nodesWithVolume, missing);
  if (held.length > 0) return { ...updates, ...mergePlans([updates, { steps: held }]) };

  const plannedNodeIds = new Set([...chosen.map(({ id }) => id), ...existing.map(({ nodeId }) => nodeId)]);
  const namespaceFault = chosen.length > 0 ? await inventory.namespaceFault(spec.namespace) : undefined;
  const lost = awaitingSuccessor(desired);
  const needs = claimsOn(desired, stranded);
  const planned = new Map<HostVolume, VolumeStep>();
  const steps = chosen.map((node, index) => {
    const predecessor = lost[index];
    const volume = predecessor ? inPlaceOf(desired, predecessor) : desired;
    const step: VolumeStep = { ...createStep(volume, node, plannedNodeIds, namespaceFault), needs };
    if (predecessor) planned.set(predecessor, step);
    return step;
  });

  const warnings: string[] = [];
  const remedy = 'Start a node that matches, or check `nodePool`, `nodeId`, `constraints` and `pluginId`.';
  if (count === 'all' && nodesWithVolume.size + chosen.length === 0)
    warnings.push(warningFor(desired, `matches no node that is up. ${remedy}`));
  if (chosen.length < missing) {
    const shortage = `It has a node for ${nodesWithVolume.size + chosen.length} of its ${count} places. ${remedy}`;
    steps.push(unplacedStep(desired, shortage));
  }
  const succession = planLost(desired, { planned, unplaced: lost.slice(chosen.length, missing) });
  return { ...updates, ...mergePlans([updates, { steps, warnings }, succession]) };
}
