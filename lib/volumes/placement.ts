import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { formatSize } from '../values/sizes.ts';
import { adopt } from './adoption.ts';
import { inPlaceOf, wasCreatedFor, type DesiredVolume } from './desired.ts';
import { createStep, unplacedStep } from './host-create.ts';
import { warningFor } from './host-steps.ts';
import { riskOfMoving, updateStep } from './host-update.ts';
import type { VolumeInventory } from './inventory.ts';
import { awaitingSuccessor, heldStep, planLost } from './lost.ts';
import { isUp, matchesPoolAndId } from './nodes.ts';
import type { VolumePlan, VolumeStep } from './step.ts';

export interface Placement extends VolumePlan {
  /** The nodes that have the volume, whether they are up or not. */
  readonly nodesWithVolume: ReadonlySet<string>;
  /** The volumes that are ready and as declared. */
  readonly upToDate: readonly HostVolume[];
}

/** The steps that keep a volume as declared on the nodes that already have it. */
export async function planUpdates(inventory: VolumeInventory, desired: DesiredVolume): Promise<Placement> {
  const { declaration, spec } = desired;
  const { allNodes } = inventory;
  const volumes = inventory.volumes.get(spec.name) ?? [];
  const holders = volumes.flatMap(({ nodeId }) => allNodes.get(nodeId) ?? []);
  const matches = new Set(await allNodes.matching(declaration, holders));
  const nodesWithVolume = new Set<string>();
  const steps: VolumeStep[] = [];
  const upToDate: HostVolume[] = [];
  const warnings: string[] = [];

  for (const volume of volumes) {
    const node = allNodes.get(volume.nodeId);
    if (!node) continue;
    // Before 2.0.1, Nomad makes a volume on the node that a spec names, whatever its constraints say.
    const isNamed = Boolean(declaration.nodeId) && matchesPoolAndId(declaration, node);
    // A declaration adopts volumes of its name on matching nodes. An on-demand one never does: a request chose the name.
    const isOurs =
      wasCreatedFor(inventory, desired, volume) || (!declaration.onDemand && (matches.has(node) || isNamed));
    if (!isOurs) continue;
    const warn = (text: string): void => void warnings.push(warningFor(inventory, desired, text, node.id));
    const wouldMove = declaration.count !== 'all' && !matchesPoolAndId(declaration, node);

    if (nodesWithVolume.has(node.id)) warn(`is recorded twice. Steward leaves ${volume.id} alone.`);
    else if (!isUp(node))
      warn(`keeps its place while the node is ${node.status}. Purge a node that is gone.`);
    else if (!matches.has(node) && !wouldMove) warn('is left as it is, though the node no longer matches.');
    else {
      const adoption = adopt(desired, volume);
      const step = updateStep(inventory, desired, volume, node, adoption);
      for (const text of [...adoption.warnings, ...(step ? riskOfMoving(adoption, volume) : [])]) warn(text);
      if (step) steps.push(step);
      else upToDate.push(volume);
      if (!step && volume.capacity && volume.capacity < (spec.capacityMin ?? 0))
        warn(`holds only ${formatSize(volume.capacity)}, which is less than it asked for.`);
    }
    nodesWithVolume.add(node.id);
  }
  if (declaration.count !== 'all' && nodesWithVolume.size > declaration.count) {
    warnings.push(
      warningFor(
        inventory,
        desired,
        `is on ${nodesWithVolume.size} nodes, not ${declaration.count}. Steward deletes none.`,
      ),
    );
  }
  return { steps, checks: [], warnings, failures: [], nodesWithVolume, upToDate };
}

/**
 * V1: runs that overlap must pick the same nodes, though one may see a node that joined after the other looked. So the
 * oldest nodes come first. A node that reports the name comes before them, since the data may be there.
 */
function inOrderOfChoice(nodes: readonly Node[], name: string, asked: Node | undefined): Node[] {
  const rank = (node: Node): number =>
    node.id === asked?.id ? 0 : node.volumes.has(name) ? 1 : node.drained ? 3 : 2;
  return nodes.toSorted((a, b) => rank(a) - rank(b) || a.seniority - b.seniority);
}

/** V8: the volumes out of reach for which `whenNodeLost: hold` keeps a place open. */
function heldVolumes(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  { nodesWithVolume }: Placement,
  missing: number,
): HostVolume[] {
  const { count, whenNodeLost } = desired.declaration;
  if (whenNodeLost !== 'hold') return [];
  const lost = awaitingSuccessor(inventory, desired);
  if (missing === 0) return count === 'all' ? lost : [];
  if (count !== 'all') return lost;
  // No count keeps a place for a node that is down, and its replacement usually joins before it is purged.
  const isDown = ({ nodeId }: HostVolume): boolean => {
    const node = inventory.allNodes.get(nodeId);
    return node !== undefined && !isUp(node) && nodesWithVolume.has(nodeId);
  };
  return [...lost, ...(inventory.volumes.get(desired.spec.name) ?? []).filter(isDown)];
}

/** Updates existing volumes, and creates more until `count` is met. `asked` is the node that a request named. */
export async function planPlacement(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  asked?: Node,
): Promise<Placement> {
  const { declaration, spec } = desired;
  const { count } = declaration;
  const { allNodes } = inventory;
  const updates = await planUpdates(inventory, desired);
  const { nodesWithVolume } = updates;
  const places = count === 'all' ? Infinity : Math.max(0, count - nodesWithVolume.size);
  const free = places > 0 ? allNodes.all.filter((node) => isUp(node) && !nodesWithVolume.has(node.id)) : [];
  const chosen = await allNodes.matching(declaration, inOrderOfChoice(free, spec.name, asked), places);
  const missing = count === 'all' ? chosen.length : places;

  const held = heldVolumes(inventory, desired, updates, missing);
  if (held.length > 0) {
    const steps = held.map((volume) => heldStep(inventory, desired, volume));
    return { ...updates, ...mergePlans([updates, { steps }]) };
  }

  const plannedNodeIds = new Set([
    ...chosen.map(({ id }) => id),
    ...(inventory.volumes.get(spec.name) ?? []).map(({ nodeId }) => nodeId),
  ]);
  const namespaceFault = chosen.length > 0 ? await inventory.namespaceFault(spec.namespace) : undefined;
  const lost = awaitingSuccessor(inventory, desired);
  const planned = new Map<HostVolume, VolumeStep>();
  const steps = chosen.map((node, index) => {
    const predecessor = lost[index];
    const volume = predecessor ? inPlaceOf(desired, predecessor) : desired;
    const step = createStep(inventory, volume, node, plannedNodeIds, namespaceFault);
    if (predecessor) planned.set(predecessor, step);
    return step;
  });

  const warnings: string[] = [];
  const remedy = 'Start a node that matches, or check `nodePool`, `nodeId`, `constraints` and `pluginId`.';
  if (count === 'all' && nodesWithVolume.size + chosen.length === 0)
    warnings.push(warningFor(inventory, desired, `matches no node that is up. ${remedy}`));
  if (chosen.length < missing) {
    const shortage = `It has a node for ${nodesWithVolume.size + chosen.length} of its ${count} places. ${remedy}`;
    steps.push(unplacedStep(inventory, desired, shortage));
  }
  const succession = planLost(inventory, desired, { planned, unplaced: lost.slice(chosen.length, missing) });
  return { ...updates, ...mergePlans([updates, { steps, warnings }, succession]) };
}
