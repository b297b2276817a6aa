import type { HostVolume } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { inCluster } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import { largestCapacity, wasCreatedFor, desiredVolume, type DesiredVolume } from './desired.ts';
import { deleteStep, warningFor } from './host-steps.ts';
import { nameMatcher, readInventory, type ClusterContext, type VolumeInventory } from './inventory.ts';
import { markOf } from './mark.ts';
import { describeNode, matchesPoolAndId } from './nodes.ts';
import { planPlacement, planUpdates } from './placement.ts';
import type { VolumePlan } from './step.ts';

type Declarations = ReadonlyMap<string, readonly HostVolumeDeclaration[]>;

/** The declarations that need no request, by the name of their volumes. */
export const permanentDeclarations = ({ cluster }: ClusterContext): Declarations =>
  groupBy(
    cluster.volumes.filter(({ onDemand }) => !onDemand),
    ({ name }) => name,
  );

/** The nodes of each declaration of one name. Two that share a node would undo each other's writes. */
export async function matchNodes(
  { allNodes }: VolumeInventory,
  sameName: readonly HostVolumeDeclaration[],
): Promise<Map<HostVolumeDeclaration, Node[]>> {
  const matches = new Map<HostVolumeDeclaration, Node[]>();
  const keys = new Map<Node, string>();
  for (const declaration of sameName) {
    const nodes = await allNodes.matching(declaration);
    matches.set(declaration, nodes);
    for (const node of nodes) {
      const otherKey = keys.get(node);
      keys.set(node, declaration.key);
      if (otherKey === undefined) continue;
      throw new StewardError(
        'ambiguous',
        `"${otherKey}" and "${declaration.key}" have one name, and both match the node ${describeNode(node)}`,
        { remedy: 'Rename one, or keep them apart with `nodePool`, `nodeId` or `constraints`.' },
      );
    }
  }
  return matches;
}

/** Whether a volume is one that a declaration would have adopted, as far as its record tells. */
function wasAdopted({ run }: VolumeInventory, { declaration }: DesiredVolume, volume: HostVolume): boolean {
  const mark = markOf(volume);
  return (
    !declaration.onDemand &&
    (!mark || mark.steward === run.manifest.name) &&
    volume.namespace === declaration.namespace &&
    matchesPoolAndId(declaration, { id: volume.nodeId, pool: volume.nodePool })
  );
}

/** What to do about the volumes of one name whose nodes Nomad no longer knows. */
function planLost(
  inventory: VolumeInventory,
  name: string,
  owners: readonly DesiredVolume[],
): Partial<VolumePlan>[] {
  const { cluster, allNodes } = inventory;
  const lost = (inventory.volumes.get(name) ?? []).filter(({ nodeId }) => !allNodes.get(nodeId));
  return lost.flatMap((volume) => {
    const owner = owners.find(
      (one) => wasCreatedFor(inventory, one, volume) || wasAdopted(inventory, one, volume),
    );
    if (!owner) return [];
    if (cluster.forgetLostNodes) return { steps: [deleteStep(inventory, owner, volume)] };
    const advice = 'is only a record now. Set `forgetLostNodes` to drop it.';
    return { warnings: [warningFor(inventory, owner, advice, volume.nodeId)] };
  });
}

async function planPermanent(
  inventory: VolumeInventory,
  name: string,
  declared: Declarations,
): Promise<VolumePlan> {
  const matches = [...(await matchNodes(inventory, declared.get(name) ?? []))]
    .filter(([{ namespace }]) => inventory.namespaces.has(namespace))
    .map(([declaration, nodes]) => ({ desired: desiredVolume(inventory, declaration), nodes }));
  const owners = matches.map(({ desired }) => desired);
  return mergePlans([
    ...matches.map(({ desired, nodes }) => planPlacement(inventory, desired, nodes)),
    ...planLost(inventory, name, owners),
  ]);
}

/** Updates the volumes that requests made. It creates none, or it could bring back a volume that is being released. */
async function planOnDemand(
  inventory: VolumeInventory,
  declaration: HostVolumeDeclaration,
  permanent: Declarations,
): Promise<VolumePlan> {
  const nodes = await inventory.allNodes.matching(declaration);
  const prefix = `${declaration.name}-`;
  return mergePlans(
    [...inventory.volumes].flatMap(([name, volumes]) => {
      if (!name.startsWith(prefix) || permanent.has(name)) return [];
      const desired = desiredVolume(inventory, declaration, {
        id: name.slice(prefix.length),
        capacity: largestCapacity(volumes),
      });
      return [planUpdates(inventory, desired, nodes), ...planLost(inventory, name, [desired])];
    }),
  );
}

/** A job with a sticky volume waits for the very volume that it had, and never takes its replacement. */
function strandedClaims({ cluster, volumes, allNodes, claims }: VolumeInventory): string[] {
  const isDeclared = nameMatcher(cluster.volumes);
  const live = new Set(
    [...volumes.values()].flat().flatMap(({ id, nodeId }) => (allNodes.get(nodeId) ? id : [])),
  );
  return claims
    .filter(({ volumeId, volumeName }) => isDeclared(volumeName) && !live.has(volumeId))
    .map(
      ({ id, namespace, job, volumeName }) =>
        `${cluster.name}: the job ${job} has a sticky claim on a host volume ${volumeName} that is gone. ` +
        `Run \`nomad volume claim delete -namespace ${namespace} ${id}\` to let it use another.`,
    );
}

export async function planHostVolumes(context: ClusterContext): Promise<VolumePlan> {
  const { cluster } = context;
  if (cluster.volumes.length === 0) return mergePlans([]);
  const inventory = await readInventory(context, cluster.volumes);
  const permanent = permanentDeclarations(context);
  const jobs = [
    ...[...permanent.keys()].map((name) => ({ name, plan: () => planPermanent(inventory, name, permanent) })),
    ...cluster.volumes
      .filter(({ onDemand, namespace }) => onDemand && inventory.namespaces.has(namespace))
      .map((declaration) => ({
        name: declaration.name,
        plan: () => planOnDemand(inventory, declaration, permanent),
      })),
  ];
  const { results, failures } = await attemptEach(
    context.run,
    jobs,
    ({ name }) => inCluster(cluster, `host volume ${name}`),
    ({ plan }) => plan(),
  );
  return mergePlans([
    ...results,
    { warnings: strandedClaims(inventory), failures: [...inventory.failures, ...failures] },
  ]);
}
