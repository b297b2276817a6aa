import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { formatSize } from '../values/sizes.ts';
import { isUp, isWithin } from './fleet.ts';
import { createStep, remark, unplacedStep, updateStep } from './host-steps.ts';
import type { VolumePlan, VolumeStep } from './step.ts';
import type { Survey } from './survey.ts';
import { madeFor, type Wanted } from './wanted.ts';

export interface Placement extends VolumePlan {
  /** The nodes that have the volume, whether they are up or not. */
  readonly holders: ReadonlySet<string>;
  /** The volumes that are ready and as declared. */
  readonly settled: readonly HostVolume[];
}

/** The steps that keep a volume as declared on the nodes that already have it. */
export function planUpkeep(survey: Survey, wanted: Wanted, matching: readonly Node[]): Placement {
  const { declaration, spec } = wanted;
  const matches = new Set(matching.map(({ id }) => id));
  const holders = new Set<string>();
  const steps: VolumeStep[] = [];
  const settled: HostVolume[] = [];
  const warnings: string[] = [];

  for (const volume of survey.volumes.get(spec.name) ?? []) {
    const node = survey.fleet.node(volume.nodeId);
    // A declaration adopts its namesakes on the nodes that it matches, but a request's id must not reach any.
    const isOurs = madeFor(survey, wanted, volume) || (!declaration.onDemand && matches.has(volume.nodeId));
    if (!node || !isOurs) continue;
    const warn = (text: string): void => void warnings.push(remark(survey, wanted, text, node.id));
    const wouldMove = declaration.count !== 'all' && !isWithin(declaration, node);

    if (holders.has(node.id)) warn(`is recorded twice. Steward leaves ${volume.id} alone.`);
    else if (!isUp(node))
      warn(`keeps its place while the node is ${node.status}. Purge a node that is gone.`);
    else if (!matches.has(node.id) && !wouldMove)
      warn('is left as it is, though the node no longer matches.');
    else {
      const step = updateStep(survey, wanted, volume, node);
      if (step) steps.push(step);
      else settled.push(volume);
      if (!step && volume.capacity && volume.capacity < (spec.capacityMin ?? 0))
        warn(`holds only ${formatSize(volume.capacity)}, which is less than it asked for.`);
    }
    holders.add(node.id);
  }
  if (declaration.count !== 'all' && holders.size > declaration.count) {
    warnings.push(
      remark(survey, wanted, `is on ${holders.size} nodes, not ${declaration.count}. Steward deletes none.`),
    );
  }
  return { steps, warnings, failures: [], holders, settled };
}

/**
 * V1: runs that overlap must pick the same nodes, though one may see a node that joined after the other looked. By
 * seniority, that node comes last. A node that reports the name comes first, since the data may be there.
 */
function inOrderOfChoice(nodes: readonly Node[], name: string, asked: Node | undefined): Node[] {
  const rank = (node: Node): number =>
    node.id === asked?.id ? 0 : node.volumes.has(name) ? 1 : node.drained ? 3 : 2;
  return nodes.toSorted((a, b) => rank(a) - rank(b) || a.seniority - b.seniority);
}

/** Upkeep, and a new volume for each place in `count` that is free. `asked` is the node that a request named. */
export function planPlacement(
  survey: Survey,
  wanted: Wanted,
  matching: readonly Node[],
  asked?: Node,
): Placement {
  const { declaration, spec } = wanted;
  const { count } = declaration;
  const upkeep = planUpkeep(survey, wanted, matching);
  const { holders } = upkeep;
  const free = matching.filter((node) => isUp(node) && !holders.has(node.id));
  const missing = count === 'all' ? free.length : count - holders.size;
  const chosen = inOrderOfChoice(free, spec.name, asked).slice(0, Math.max(0, missing));

  const places = new Set([
    ...chosen.map(({ id }) => id),
    ...(survey.volumes.get(spec.name) ?? []).map(({ nodeId }) => nodeId),
  ]);

  const steps = [...upkeep.steps, ...chosen.map((node) => createStep(survey, wanted, node, places))];
  const warnings = [...upkeep.warnings];

  const remedy = 'Start a node that matches, or check `nodePool`, `nodeId`, `constraints` and `pluginId`.';
  if (count === 'all' && holders.size + chosen.length === 0)
    warnings.push(remark(survey, wanted, `matches no node that is up. ${remedy}`));

  if (chosen.length < missing) {
    const shortage = `It has a node for ${holders.size + chosen.length} of its ${count} places. ${remedy}`;
    steps.push(unplacedStep(survey, wanted, shortage));
  }
  return { ...upkeep, steps, warnings };
}
