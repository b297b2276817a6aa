import {
  deleteHostVolume,
  listHostVolumes,
  readHostVolumes,
  writeHostVolume,
  type HostVolume,
  type HostVolumeSpec,
  type HostVolumeStub,
} from '../clients/nomad/host-volumes.ts';
import { readProperties, type Node } from '../clients/nomad/nodes.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import { differences, type Change } from '../reconcile/plan.ts';
import { describeNode } from './fleet.ts';
import { claimedBy, qualified, showCapabilities, showSize, tooLarge, type VolumeStep } from './step.ts';
import type { Survey } from './survey.ts';
import { madeFor, type Wanted } from './wanted.ts';

/** How long a run that took a name on a node is given to tell the servers. */
const RIVAL_PATIENCE = 5 * SECOND;
const KIND = 'host volume';
const FIXED = new Set(['namespace', 'pluginId', 'nodeId', 'nodePool']);

/** A plugin chooses the path and the capacity of a volume that it creates. */
const comparable = (spec: HostVolumeSpec): object => ({
  pluginId: spec.pluginId,
  ...(!spec.pluginId && { hostPath: spec.hostPath, capacity: showSize(spec.capacity) }),
  capacityMin: showSize(spec.capacityMin),
  capacityMax: showSize(spec.capacityMax),
  capabilities: showCapabilities(spec.capabilities),
  parameters: spec.parameters,
});

function describeVolume({ fleet }: Survey, { spec }: Wanted, nodeId: string | undefined): string {
  const name = qualified(spec.namespace, spec.name);
  if (nodeId === undefined) return name;
  const node = fleet.node(nodeId);
  return `${name} on ${node ? describeNode(node) : `lost node ${nodeId.slice(0, 8)}`}`;
}

/** A warning about a volume. */
export const remark = (survey: Survey, wanted: Wanted, text: string, nodeId?: string): string =>
  `${survey.cluster.name}: ${KIND} ${describeVolume(survey, wanted, nodeId)} ${text}`;

function stepOf(
  survey: Survey,
  wanted: Wanted,
  nodeId: string | undefined,
  change: Pick<Change, 'action' | 'fields' | 'blocked'>,
  write: () => Promise<void> = () => Promise.resolve(),
): VolumeStep {
  const name = describeVolume(survey, wanted, nodeId);
  return {
    about: { ...wanted.about, nodeId },
    change: { cluster: survey.cluster.name, kind: KIND, name, ...change },
    needs: [],
    write,
  };
}

export function announce(
  { run }: Survey,
  type: 'Volume Ready' | 'Volume Removed',
  { about }: Wanted,
  { id, name, namespace, nodeId }: HostVolumeStub,
): void {
  run.publish({ type, detail: { ...about, name, namespace, volumeId: id, nodeId } });
}

const outrun = (how: string): StewardError =>
  new StewardError('conflict', `Another run has just made this volume ${how}`, { remedy: 'Run again.' });

/** The volumes of this name that are now on certain nodes. */
async function namesakes(
  { nomad }: Survey,
  { spec }: Wanted,
  isOn: (nodeId: string) => boolean,
): Promise<HostVolume[]> {
  const stubs = await listHostVolumes(nomad, spec.namespace, spec.name);
  return readHostVolumes(
    nomad,
    stubs.filter(({ name, nodeId }) => name === spec.name && isOn(nodeId)),
  );
}

/** Of several runs that write one name to one node, the node lets one through. The others take its volume (V1). */
async function makeOrJoin(survey: Survey, wanted: Wanted, node: Node): Promise<HostVolumeStub> {
  try {
    return await writeHostVolume(survey.nomad, wanted.spec, node.id);
  } catch (error) {
    if (!hasCode(error, 'name-conflict')) throw error;
    const [made] = await namesakes(survey, wanted, (nodeId) => nodeId === node.id);
    if (!made) throw error;
    if (differences(comparable(made), comparable(wanted.spec)).length > 0)
      throw outrun('with other settings');
    return made;
  }
}

/** `places` are the nodes on which the plan found this name, or is to put it. */
export function createStep(
  survey: Survey,
  wanted: Wanted,
  node: Node,
  places: ReadonlySet<string>,
): VolumeStep {
  const { spec, declaration } = wanted;
  const blocked =
    node.volumes.get(spec.name) === 'static'
      ? "The node's agent configures a static host volume of this name, which it would replace. Remove that first."
      : undefined;

  async function isMadeElsewhere(): Promise<boolean> {
    if (declaration.count === 'all') return false;
    const others = await namesakes(survey, wanted, (nodeId) => !places.has(nodeId));
    return others.some((volume) => madeFor(survey, wanted, volume));
  }

  async function write(): Promise<void> {
    // A plan may have waited for someone's approval while an event filled its place.
    if (await isMadeElsewhere()) throw outrun('on another node');
    const isTaken = (error: unknown): boolean => hasCode(error, 'name-conflict');
    const made = await retry(survey.run, RIVAL_PATIENCE, () => makeOrJoin(survey, wanted, node), isTaken);
    await survey.readiness.of(made);
    // Nomad has no conditional write that spans nodes, so two runs that disagree can only be caught afterwards.
    if (await isMadeElsewhere()) {
      throw new StewardError('surplus', 'Another run made this volume on another node at the same moment', {
        remedy: 'Delete the one that you do not want.',
      });
    }
    announce(survey, 'Volume Ready', wanted, made);
  }

  const fields = differences(undefined, comparable(spec));
  return stepOf(survey, wanted, node.id, { action: 'create', fields, blocked }, write);
}

export function unplacedStep(survey: Survey, wanted: Wanted, blocked: string): VolumeStep {
  const fields = differences(undefined, comparable(wanted.spec));
  return stepOf(survey, wanted, undefined, { action: 'create', fields, blocked });
}

function obstacle(spec: HostVolumeSpec, volume: HostVolume, fields: Change['fields']): string | undefined {
  const fixed = fields.find(({ field }) => FIXED.has(field));
  if (fixed)
    return `A volume's \`${fixed.field}\` cannot change. Put it back, declare another name, or move the data and delete the volume yourself.`;
  if (volume.allocations.length > 0)
    return `${claimedBy(volume.allocations)} Nomad updates no volume in use, so stop its job first.`;
  return tooLarge(volume.capacity, spec.capacityMax);
}

/** Nothing, for a volume that is ready and as declared (V5). */
export function updateStep(
  survey: Survey,
  wanted: Wanted,
  volume: HostVolume,
  node: Node,
): VolumeStep | undefined {
  const { spec, declaration } = wanted;
  // A node that has lost its last volume leaves that one's state as it was.
  const state = volume.state === 'ready' && !node.volumes.has(spec.name) ? 'unavailable' : volume.state;
  const place = { namespace: volume.namespace, nodeId: node.id, nodePool: node.pool };
  const { namespace, nodeId = '', nodePool = node.pool } = declaration;
  const fields = differences(
    { ...place, ...comparable(volume), state },
    {
      namespace,
      nodeId: node.id.startsWith(nodeId) ? node.id : nodeId,
      nodePool,
      ...comparable(spec),
      state: 'ready',
    },
  );
  if (fields.length === 0) return undefined;
  const onlyWaits = state === 'pending' && fields.length === 1;
  const blocked = onlyWaits ? undefined : obstacle(spec, volume, fields);
  return stepOf(survey, wanted, node.id, { action: 'update', fields, blocked }, async () => {
    if (!onlyWaits) await writeHostVolume(survey.nomad, spec, node.id, volume.id);
    await survey.readiness.of(volume);
    announce(survey, 'Volume Ready', wanted, volume);
  });
}

/** Deletes a volume with its data or, if its node is lost, the record alone. */
export function deleteStep(survey: Survey, wanted: Wanted, volume: HostVolume): VolumeStep {
  const { nomad, fleet } = survey;
  const isLost = !fleet.node(volume.nodeId);
  return stepOf(survey, wanted, volume.nodeId, { action: 'delete', fields: [] }, async () => {
    // Nomad would pass even a forced delete on to a node that has come back, which would erase the data (V3).
    if (isLost && (await readProperties(nomad, volume.nodeId)))
      throw new StewardError('conflict', 'The node is back, so its volume stays', { remedy: 'Run again.' });
    await deleteHostVolume(nomad, volume, { force: isLost });
    announce(survey, 'Volume Removed', wanted, volume);
  });
}
