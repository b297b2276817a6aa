import { writeHostVolume, type HostVolume, type HostVolumeSpec } from '../../clients/nomad/host-volumes.ts';
import type { Node } from '../../clients/nomad/nodes.ts';
import { StewardError } from '../../core/errors.ts';
import { differences, type Change, type Plan } from '../../reconcile/plan.ts';
import { formatSize } from '../../values/sizes.ts';
import { claimedBy, tooLarge, type VolumeStep, type Writer } from '../common/step.ts';
import { adopt, mayBeRegistered, onPathOf, type Adoption } from './adoption.ts';
import { announceReady, comparable, stepOf, warningFor, type DesiredVolume } from './desired.ts';
import { isUp, matchesPoolAndId } from './nodes.ts';
import { wasMadeBy } from './ownership.ts';

const IMMUTABLE = new Set(['namespace', 'nodeId', 'nodePool']);

function whyBlocked(spec: HostVolumeSpec, volume: HostVolume, fields: Change['fields']): string | undefined {
  const remedy = 'Put it back, declare another name, or move the data and delete the volume yourself.';
  if (fields.some(({ field }) => field === 'pluginId'))
    return `Nomad would take another \`pluginId\`, or a switch between it and \`hostPath\`, and leave the data behind. ${remedy}`;
  const fixed = fields.find(({ field }) => IMMUTABLE.has(field));
  if (fixed) return `A volume's \`${fixed.field}\` cannot change. ${remedy}`;
  if (volume.allocations.length > 0)
    return `${claimedBy(volume.allocations)} Nomad updates no volume in use, so stop its job first.`;
  return tooLarge(volume.capacity, spec.capacityMax);
}

/** V7: a plugin that never made the volume answers an update with a new path. The old one is then put back. */
async function updateInPlace({ nomad }: Writer, wanted: HostVolumeSpec, volume: HostVolume): Promise<void> {
  const { hostPath } = await writeHostVolume(nomad, wanted, volume.nodeId, volume.id);
  if (!wanted.pluginId || hostPath === volume.hostPath) return;
  await writeHostVolume(nomad, onPathOf(volume, wanted), volume.nodeId, volume.id);
  throw new StewardError('blocked', `Its plugin moved it to ${hostPath}, and Steward has put it back`, {
    remedy: `Declare \`hostPath: ${volume.hostPath}\`.`,
  });
}

/** Nothing, for a volume that is ready and as declared (V5). */
function updateStep(
  desired: DesiredVolume,
  volume: HostVolume,
  node: Node,
  { current, wanted }: Adoption,
): VolumeStep | undefined {
  const { inventory, spec, declaration } = desired;
  // When a node's only volume goes missing, Nomad still reports it as `ready`.
  const state = volume.state === 'ready' && !node.volumes.has(spec.name) ? 'unavailable' : volume.state;
  const place = { namespace: volume.namespace, nodeId: node.id, nodePool: node.pool };
  const { namespace, nodeId = '', nodePool = node.pool } = declaration;
  const fields = differences(
    { ...place, ...comparable(current), state },
    {
      namespace,
      nodeId: node.id.startsWith(nodeId) ? node.id : nodeId,
      nodePool,
      ...comparable(wanted),
      state: 'ready',
    },
  );
  if (fields.length === 0) return undefined;
  const onlyWaits = state === 'pending' && fields.length === 1;
  const blocked = onlyWaits ? undefined : whyBlocked(wanted, volume, fields);
  return stepOf(desired, node.id, { action: 'update', fields, blocked }, async (writer) => {
    if (!onlyWaits) await updateInPlace(writer, wanted, volume);
    await inventory.waitUntilReady(volume);
    announceReady(writer.run, desired, volume, { isNew: state === 'pending' });
  });
}

export interface Placement extends Plan<VolumeStep> {
  /** The nodes that have the volume, whether they are up or not. */
  readonly nodesWithVolume: ReadonlySet<string>;
  /** The volumes that are ready and as declared. */
  readonly upToDate: readonly HostVolume[];
}

/** The steps that keep a volume as declared on the nodes that already have it. */
export async function planUpdates(desired: DesiredVolume): Promise<Placement> {
  const { inventory, declaration, spec, existing } = desired;
  const { allNodes } = inventory;
  const holders = existing.flatMap(({ nodeId }) => allNodes.get(nodeId) ?? []);
  const matches = new Set(await allNodes.matching(declaration, holders));
  const nodesWithVolume = new Set<string>();
  const steps: VolumeStep[] = [];
  const upToDate: HostVolume[] = [];
  const warnings: string[] = [];

  for (const volume of existing) {
    const node = allNodes.get(volume.nodeId);
    if (!node) continue;
    // Before 2.0.1, Nomad makes a volume on the node that a spec names, whatever its constraints say.
    const isNamed = Boolean(declaration.nodeId) && matchesPoolAndId(declaration, node);
    const isAdopted = !declaration.onDemand && (matches.has(node) || isNamed);
    if (!isAdopted && !wasMadeBy(inventory, declaration, volume)) continue;
    const warn = (text: string): void => void warnings.push(warningFor(desired, text, node.id));
    const wouldMove = declaration.count !== 'all' && !matchesPoolAndId(declaration, node);

    if (nodesWithVolume.has(node.id)) warn(`is recorded twice. Steward leaves ${volume.id} alone.`);
    else if (!isUp(node))
      warn(`keeps its place while the node is ${node.status}. Purge a node that is gone.`);
    else if (!matches.has(node) && !wouldMove) warn('is left as it is, though the node no longer matches.');
    else {
      const adoption = adopt(desired, volume);
      const step = updateStep(desired, volume, node, adoption);
      for (const text of adoption.warnings) warn(text);
      if (step && adoption.wanted.pluginId && mayBeRegistered(volume))
        warn(
          `is updated through its plugin, which would move it if it was only registered. If it was, first declare \`hostPath: ${volume.hostPath}\`.`,
        );
      if (step) steps.push(step);
      else upToDate.push(volume);
      if (!step && volume.capacity && volume.capacity < (spec.capacityMin ?? 0))
        warn(`holds only ${formatSize(volume.capacity)}, which is less than it asked for.`);
    }
    nodesWithVolume.add(node.id);
  }
  const { size } = nodesWithVolume;
  if (declaration.count !== 'all' && size > declaration.count)
    warnings.push(
      warningFor(desired, `is on ${size} nodes, not ${declaration.count}. Steward deletes none.`),
    );
  return { steps, checks: [], warnings, failures: [], nodesWithVolume, upToDate };
}
