import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { inCluster } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import { describeNode, isWithin } from './fleet.ts';
import { deleteStep, remark } from './host-steps.ts';
import { markOf } from './mark.ts';
import { planPlacement, planUpkeep } from './placement.ts';
import type { VolumePlan } from './step.ts';
import { concerning, takeSurvey, type Site, type Survey } from './survey.ts';
import { largest, madeFor, wantedOf, type Wanted } from './wanted.ts';

type Declarations = ReadonlyMap<string, readonly HostVolumeDeclaration[]>;

/** The declarations that need no request, by the name of their volumes. */
export const standingDeclarations = ({ cluster }: Site): Declarations =>
  groupBy(
    cluster.volumes.filter(({ onDemand }) => !onDemand),
    ({ name }) => name,
  );

/** Declarations may share a name if they share no node. Otherwise they would undo each other's writes. */
export async function matchApart(
  { fleet }: Survey,
  namesakes: readonly HostVolumeDeclaration[],
): Promise<Map<HostVolumeDeclaration, Node[]>> {
  const matches = new Map<HostVolumeDeclaration, Node[]>();
  const keys = new Map<Node, string>();
  for (const declaration of namesakes) {
    const nodes = await fleet.matching(declaration);
    matches.set(declaration, nodes);
    for (const node of nodes) {
      const twin = keys.get(node);
      keys.set(node, declaration.key);
      if (twin === undefined) continue;
      throw new StewardError(
        'ambiguous',
        `"${twin}" and "${declaration.key}" have one name, and both match the node ${describeNode(node)}`,
        { remedy: 'Rename one, or keep them apart with `nodePool`, `nodeId` or `constraints`.' },
      );
    }
  }
  return matches;
}

/** Whether a volume is one that a declaration would have adopted, as far as its record tells. */
function wasAdopted({ run }: Survey, { declaration }: Wanted, volume: HostVolume): boolean {
  const mark = markOf(volume);
  return (
    !declaration.onDemand &&
    (!mark || mark.steward === run.manifest.name) &&
    volume.namespace === declaration.namespace &&
    isWithin(declaration, { id: volume.nodeId, pool: volume.nodePool })
  );
}

/** What to do about the volumes of one name whose nodes Nomad no longer knows. */
function planLost(survey: Survey, name: string, owners: readonly Wanted[]): Partial<VolumePlan>[] {
  const { cluster, fleet } = survey;
  const lost = (survey.volumes.get(name) ?? []).filter(({ nodeId }) => !fleet.node(nodeId));
  return lost.flatMap((volume) => {
    const owner = owners.find((one) => madeFor(survey, one, volume) || wasAdopted(survey, one, volume));
    if (!owner) return [];
    if (cluster.forgetLostNodes) return { steps: [deleteStep(survey, owner, volume)] };
    const advice = 'is only a record now. Set `forgetLostNodes` to drop it.';
    return { warnings: [remark(survey, owner, advice, volume.nodeId)] };
  });
}

async function planStanding(survey: Survey, name: string, declared: Declarations): Promise<VolumePlan> {
  const matches = [...(await matchApart(survey, declared.get(name) ?? []))]
    .filter(([{ namespace }]) => survey.namespaces.has(namespace))
    .map(([declaration, nodes]) => ({ wanted: wantedOf(survey, declaration), nodes }));
  const owners = matches.map(({ wanted }) => wanted);
  return mergePlans([
    ...matches.map(({ wanted, nodes }) => planPlacement(survey, wanted, nodes)),
    ...planLost(survey, name, owners),
  ]);
}

/** Keeps up what requests have made. It makes none, or it could bring back a volume that is being released. */
async function planOnDemand(
  survey: Survey,
  declaration: HostVolumeDeclaration,
  standing: Declarations,
): Promise<VolumePlan> {
  const nodes = await survey.fleet.matching(declaration);
  const prefix = `${declaration.name}-`;
  return mergePlans(
    [...survey.volumes].flatMap(([name, volumes]) => {
      if (!name.startsWith(prefix) || standing.has(name)) return [];
      const wanted = wantedOf(survey, declaration, {
        id: name.slice(prefix.length),
        capacity: largest(volumes),
      });
      return [planUpkeep(survey, wanted, nodes), ...planLost(survey, name, [wanted])];
    }),
  );
}

/** A job with a sticky volume waits for the very volume that it had, and never takes its replacement. */
function strandedClaims({ cluster, volumes, fleet, claims }: Survey): string[] {
  const isDeclared = concerning(cluster.volumes);
  const live = new Set(
    [...volumes.values()].flat().flatMap(({ id, nodeId }) => (fleet.node(nodeId) ? id : [])),
  );
  return claims
    .filter(({ volumeId, volumeName }) => isDeclared(volumeName) && !live.has(volumeId))
    .map(
      ({ id, namespace, job, volumeName }) =>
        `${cluster.name}: the job ${job} has a sticky claim on a host volume ${volumeName} that is gone. ` +
        `Run \`nomad volume claim delete -namespace ${namespace} ${id}\` to let it use another.`,
    );
}

export async function planHostVolumes(site: Site): Promise<VolumePlan> {
  const { cluster } = site;
  if (cluster.volumes.length === 0) return mergePlans([]);
  const survey = await takeSurvey(site, cluster.volumes);
  const standing = standingDeclarations(site);
  const jobs = [
    ...[...standing.keys()].map((name) => ({ name, plan: () => planStanding(survey, name, standing) })),
    ...cluster.volumes
      .filter(({ onDemand, namespace }) => onDemand && survey.namespaces.has(namespace))
      .map((declaration) => ({
        name: declaration.name,
        plan: () => planOnDemand(survey, declaration, standing),
      })),
  ];
  const { results, failures } = await attemptEach(
    site.run,
    jobs,
    ({ name }) => inCluster(cluster, `host volume ${name}`),
    ({ plan }) => plan(),
  );
  return mergePlans([
    ...results,
    { warnings: strandedClaims(survey), failures: [...survey.failures, ...failures] },
  ]);
}
