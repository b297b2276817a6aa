import { deleteHostVolume } from '../clients/nomad/host-volumes.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { inCluster } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { mergePlans } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import { planStrandedClaims } from './claims.ts';
import { largestCapacity, desiredVolume } from './desired.ts';
import { readInventory, type ClusterContext, type VolumeInventory } from './inventory.ts';
import { planLost } from './lost.ts';
import { describeNode, isUp } from './nodes.ts';
import { noteIn } from './notes.ts';
import { planPlacement, planUpdates } from './placement.ts';
import { qualified, type VolumePlan, type VolumeStep } from './step.ts';

type Declarations = ReadonlyMap<string, readonly HostVolumeDeclaration[]>;

/** The declarations that need no request, by the name of their volumes. */
export const permanentDeclarations = ({ cluster }: ClusterContext): Declarations =>
  groupBy(
    cluster.volumes.filter(({ onDemand }) => !onDemand),
    ({ name }) => name,
  );

/** Two declarations of one name that share a node would undo each other's writes. */
export async function checkApart(
  { allNodes }: VolumeInventory,
  sameName: readonly HostVolumeDeclaration[],
): Promise<void> {
  if (sameName.length < 2) return;
  const keys = new Map<Node, string>();
  for (const declaration of sameName) {
    for (const node of await allNodes.matching(declaration)) {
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
}

async function planPermanent(
  inventory: VolumeInventory,
  sameName: readonly HostVolumeDeclaration[],
): Promise<VolumePlan> {
  await checkApart(inventory, sameName);
  const readable = sameName.filter(({ namespace }) => inventory.namespaces.has(namespace));
  return mergePlans(
    await Promise.all(readable.map((one) => planPlacement(inventory, desiredVolume(inventory, one)))),
  );
}

/** Updates the volumes that requests made. It creates none, or it could bring back a volume that is being released. */
async function planOnDemand(
  inventory: VolumeInventory,
  declaration: HostVolumeDeclaration,
  permanent: Declarations,
): Promise<VolumePlan> {
  const prefix = `${declaration.name}-`;
  const plans = [...inventory.volumes]
    .filter(([name]) => name.startsWith(prefix) && !permanent.has(name))
    .map(async ([name, volumes]) => {
      const choices = { id: name.slice(prefix.length), capacity: largestCapacity(volumes) };
      const desired = desiredVolume(inventory, declaration, choices);
      return mergePlans([await planUpdates(inventory, desired), planLost(inventory, desired)]);
    });
  return mergePlans(await Promise.all(plans));
}

/** Removes the notes on volumes that are gone, as after a release that was cut short. */
function orphanNoteSteps({ cluster, nomad, listed, allNodes }: VolumeInventory): VolumeStep[] {
  const ids = new Set(listed.map(({ id }) => id));
  return listed.flatMap((record): VolumeStep[] => {
    const note = noteIn(record);
    const node = allNodes.get(record.nodeId);
    if (!note || ids.has(note.volumeId) || (node && !isUp(node))) return [];
    const name = qualified(record.namespace, record.name);
    return [
      {
        identity: { cluster: cluster.name, nodeId: record.nodeId },
        change: { cluster: cluster.name, kind: 'volume note', name, action: 'delete', fields: [] },
        needs: [],
        write: () => deleteHostVolume(nomad, record, { force: !node }),
      },
    ];
  });
}

export async function planHostVolumes(context: ClusterContext): Promise<VolumePlan> {
  const { cluster } = context;
  if (cluster.volumes.length === 0) return mergePlans([]);
  const inventory = await readInventory(context, cluster.volumes);
  const permanent = permanentDeclarations(context);
  const jobs = [
    ...[...permanent].map(([name, sameName]) => ({ name, plan: () => planPermanent(inventory, sameName) })),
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
    planStrandedClaims(inventory),
    { steps: orphanNoteSteps(inventory), failures: [...inventory.failures, ...failures] },
  ]);
}
