import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { formatSize } from '../values/sizes.ts';
import { wasCreatedFor, type DesiredVolume } from './desired.ts';
import { createStep, warningFor, unplacedStep, updateStep } from './host-steps.ts';
import type { VolumeInventory } from './inventory.ts';
import { isUp, matchesPoolAndId } from './nodes.ts';
import type { VolumePlan, VolumeStep } from './step.ts';

export interface Placement extends VolumePlan {
  /** The nodes that have the volume, whether they are up or not. */
  readonly nodesWithVolume: ReadonlySet<string>;
  /** The volumes that are ready and as declared. */
  readonly upToDate: readonly HostVolume[];
}

/** The steps that keep a volume as declared on the nodes that already have it. */
export function planUpdates(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  matching: readonly Node[],
): Placement {
  const { declaration, spec } = desired;
  const matches = new Set(matching.map(({ id }) => id));
  const nodesWithVolume = new Set<string>();
  const steps: VolumeStep[] = [];
  const upToDate: HostVolume[] = [];
  const warnings: string[] = [];

  for (const volume of inventory.volumes.get(spec.name) ?? []) {
    const node = inventory.allNodes.get(volume.nodeId);
    // A declaration adopts volumes of its name on matching nodes. An on-demand one never does: a request chose the name.
    const isOurs =
      wasCreatedFor(inventory, desired, volume) || (!declaration.onDemand && matches.has(volume.nodeId));
    if (!node || !isOurs) continue;
    const warn = (text: string): void => void warnings.push(warningFor(inventory, desired, text, node.id));
    const wouldMove = declaration.count !== 'all' && !matchesPoolAndId(declaration, node);

    if (nodesWithVolume.has(node.id)) warn(`is recorded twice. Steward leaves ${volume.id} alone.`);
    else if (!isUp(node))
      warn(`keeps its place while the node is ${node.status}. Purge a node that is gone.`);
    else if (!matches.has(node.id) && !wouldMove)
      warn('is left as it is, though the node no longer matches.');
    else {
      const step = updateStep(inventory, desired, volume, node);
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
  return { steps, warnings, failures: [], nodesWithVolume, upToDate };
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

/** Updates existing volumes, and creates more until `count` is met. `asked` is the node that a request named. */
export function planPlacement(
  inventory: VolumeInventory,
  desired: DesiredVolume,
  matching: readonly Node[],
  asked?: Node,
): Placement {
  const { declaration, spec } = desired;
  const { count } = declaration;
  const updates = planUpdates(inventory, desired, matching);
  const { nodesWithVolume } = updates;
  const free = matching.filter((node) => isUp(node) && !nodesWithVolume.has(node.id));
  const missing = count === 'all' ? free.length : count - nodesWithVolume.size;
  const chosen = inOrderOfChoice(free, spec.name, asked).slice(0, Math.max(0, missing));

  const plannedNodeIds = new Set([
    ...chosen.map(({ id }) => id),
    ...(inventory.volumes.get(spec.name) ?? []).map(({ nodeId }) => nodeId),
  ]);

  const steps = [
    ...updates.steps,
    ...chosen.map((node) => createStep(inventory, desired, node, plannedNodeIds)),
  ];
  const warnings = [...updates.warnings];

  const remedy = 'Start a node that matches, or check `nodePool`, `nodeId`, `constraints` and `pluginId`.';
  if (count === 'all' && nodesWithVolume.size + chosen.length === 0)
    warnings.push(warningFor(inventory, desired, `matches no node that is up. ${remedy}`));

  if (chosen.length < missing) {
    const shortage = `It has a node for ${nodesWithVolume.size + chosen.length} of its ${count} places. ${remedy}`;
    steps.push(unplacedStep(inventory, desired, shortage));
  }
  return { ...updates, steps, warnings };
}
