import type { NodeChoice, VolumeRequest } from '../../events/volume-events.ts';
import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import { findNodes, type Node } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { select } from '../manifest/selection.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { formatSize } from '../values/sizes.ts';
import { planCsiRequest } from './csi-plan.ts';
import { describeNode, isUp } from './fleet.ts';
import { matchApart, standingDeclarations } from './host-plan.ts';
import { announce, deleteStep } from './host-steps.ts';
import { markOf } from './mark.ts';
import { planPlacement } from './placement.ts';
import { claimedBy, type VolumePlan } from './step.ts';
import { takeSurvey, type Site, type Survey } from './survey.ts';
import { largest, madeFor, nameOf, wantedOf } from './wanted.ts';

const forbidden = (message: string, remedy: string): StewardError =>
  new StewardError('forbidden', message, { remedy });

/** An instance may have been several nodes, one after the other. */
export function nodesChosenBy({ nomad, cluster }: Site, choice: NodeChoice): Promise<Node[]> {
  if ('instanceId' in choice) return findNodes(nomad, cluster.instanceIdAttribute, '==', choice.instanceId);
  return 'id' in choice
    ? findNodes(nomad, '${node.unique.id}', '==', choice.id)
    : findNodes(nomad, '${node.unique.name}', '==', choice.name);
}

async function nodeAskedFor(site: Site, choice: NodeChoice): Promise<Node> {
  const [node, second] = (await nodesChosenBy(site, choice)).filter(isUp);
  if (second) throw forbidden('Several nodes answer to that `node`', 'Name one by its `id`.');
  if (node) return node;
  throw new StewardError('no-node', 'No node that is up answers to that `node`', {
    remedy: 'Check it, and that its Nomad agent runs.',
  });
}

/** The declaration that a request names, once its id is known to suit it. */
function declarationFor(site: Site, { volume, id }: VolumeRequest): HostVolumeDeclaration {
  const declaration = select('host volume', volume, site.cluster.volumes, ({ key }) => key);
  if (declaration.onDemand && id === undefined) throw forbidden(`"${volume}" is on demand`, 'Give an `id`.');
  if (!declaration.onDemand && id !== undefined)
    throw forbidden(`"${volume}" is not on demand`, 'Leave out the `id`.');
  if (id !== undefined && standingDeclarations(site).has(nameOf(declaration, id)))
    throw forbidden(`${nameOf(declaration, id)} has a declaration of its own`, 'Choose another `id`.');
  return declaration;
}

function checkCapacity(
  { key, onDemand, capacityMin = 0, capacityMax }: HostVolumeDeclaration,
  asked: number,
): void {
  if (!onDemand || !capacityMax)
    throw forbidden(`"${key}" lets no request choose a size`, 'Leave out the `capacity`.');
  if (asked >= capacityMin && asked <= capacityMax) return;
  const bounds = `Ask for ${formatSize(capacityMin)} to ${formatSize(capacityMax)}.`;
  throw forbidden(`A capacity of ${formatSize(asked)} is out of bounds`, bounds);
}

async function surveyFor(site: Site, declaration: HostVolumeDeclaration, name: string): Promise<Survey> {
  const survey = await takeSurvey(site, [declaration], name);
  const [failure] = survey.failures;
  if (failure) throw new StewardError(failure.code, failure.message);
  return survey;
}

/** The steps that answer `Volume Requested`. A volume that is there already is announced at once. */
export async function planRequest(site: Site, request: VolumeRequest): Promise<VolumePlan> {
  const { volume: key, id, time: requestedAt } = request;
  const isHost = site.cluster.volumes.some((declaration) => declaration.key === key);
  const csi = isHost ? undefined : site.cluster.csiVolumes.find((declaration) => declaration.key === key);
  if (csi && (id ?? request.node ?? request.capacity) !== undefined)
    throw forbidden(`"${key}" is a CSI volume`, 'Leave out `id`, `node` and `capacity`.');
  if (csi) return planCsiRequest(site, csi);

  const declaration = declarationFor(site, request);
  if (request.capacity !== undefined) checkCapacity(declaration, request.capacity);
  const name = nameOf(declaration, id);
  const asked = request.node && (await nodeAskedFor(site, request.node));
  const survey = await surveyFor(site, declaration, name);
  const existing = survey.volumes.get(name) ?? [];
  const capacity = largest(existing, request.capacity);
  const wanted = wantedOf(site, declaration, id === undefined ? undefined : { id, capacity, requestedAt });
  if (declaration.onDemand && !existing.every((volume) => madeFor(site, wanted, volume)))
    throw forbidden(`A volume named ${name} exists, and "${key}" did not make it`, 'Choose another `id`.');

  const namesakes = standingDeclarations(site).get(name) ?? [declaration];
  const matching = (await matchApart(survey, namesakes)).get(declaration) ?? [];
  if (asked && !matching.some((node) => node.id === asked.id))
    throw forbidden(`The node ${describeNode(asked)} does not match "${key}"`, 'Name another, or none.');
  // Runs that no request started must pick the same nodes for a standing volume, so there a request has no say.
  const plan = planPlacement(survey, wanted, matching, declaration.onDemand ? asked : undefined);
  const nodeIds = [...plan.settled, ...plan.steps.map(({ about }) => about)].map(({ nodeId }) => nodeId);
  if (asked && !nodeIds.includes(asked.id))
    throw forbidden(`${name} has its place on another node`, 'Name that one, or none.');
  if (!nodeIds.some(Boolean)) {
    throw new StewardError('no-node', `No node that is up can hold ${name}`, {
      remedy: plan.holders.size > 0 ? 'Bring back the node that has it.' : 'Start a node that matches.',
    });
  }
  for (const volume of plan.settled) announce(survey, 'Volume Ready', wanted, volume);
  return plan;
}

function checkUnclaimed({ claims }: Survey, { id, name, allocations }: HostVolume): void {
  const refusal = (why: string, remedy: string): StewardError =>
    new StewardError('claimed', `${name} stays. ${why}`, { remedy });
  if (allocations.length > 0) throw refusal(claimedBy(allocations), 'Stop its job, then release it again.');
  const sticky = claims.find(({ volumeId }) => volumeId === id);
  if (!sticky) return;
  const remedy = `Purge the job or run \`nomad volume claim delete -namespace ${sticky.namespace} ${sticky.id}\`, then release it again.`;
  throw refusal(`The job ${sticky.job} has a sticky claim on it.`, remedy);
}

/**
 * V3: the only steps that delete data. Nomad does not see the `per_alloc` claims on a name such as `db[0]`, but such
 * a name cannot get here: only an on-demand volume is releasable, and its name ends in an id.
 */
export async function planRelease(site: Site, request: VolumeRequest): Promise<VolumePlan> {
  const { cluster } = site;
  const { volume: key, id, time } = request;
  const declared = select('volume', key, [...cluster.volumes, ...cluster.csiVolumes], (one) => one.key);
  if (!('releasable' in declared && declared.releasable))
    throw forbidden(`"${key}" is not releasable`, 'Delete the volume yourself, if you mean to.');

  const declaration = declarationFor(site, request);
  const wanted = wantedOf(site, declaration, id === undefined ? undefined : { id });
  const { name, namespace } = wanted.spec;
  const asked = request.node && new Set((await nodesChosenBy(site, request.node)).map((node) => node.id));
  const survey = await surveyFor(site, declaration, name);
  const existing = (survey.volumes.get(name) ?? []).filter((volume) => volume.namespace === namespace);
  const volumes = existing.filter(({ nodeId }) => asked?.has(nodeId) ?? true);
  if (volumes.length === 0 && existing.length > 0)
    throw forbidden(`${name} is not on that node`, 'Name the node that has it, or none.');
  if (!volumes.every((volume) => madeFor(site, wanted, volume)))
    throw forbidden(`"${key}" did not make the volume ${name}`, 'Delete it yourself, if you mean to.');

  // An event may be delivered again long after, when its id has been requested anew.
  const isNewer = (volume: HostVolume): boolean =>
    Date.parse(markOf(volume)?.requestedAt ?? '') > Date.parse(time ?? '');
  if (volumes.some(isNewer))
    return mergePlans([
      { warnings: [`${cluster.name}: ${name} was requested after this release, and stays.`] },
    ]);
  for (const volume of volumes) checkUnclaimed(survey, volume);
  return mergePlans([{ steps: volumes.map((volume) => deleteStep(survey, wanted, volume)) }]);
}
