import { describeNode, type Node } from '../../clients/nomad/nodes.ts';
import { StewardError } from '../../core/errors.ts';
import { inCluster, type Subject } from '../../core/failure.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { mergePlans, planEach } from '../../reconcile/plan.ts';
import type { ClusterContext, VolumePlan } from '../common/step.ts';
import { desiredVolume } from './desired.ts';
import { checkVolumes } from './health.ts';
import type { VolumeInventory } from './inventory.ts';
import { planLost, planStrandedClaims } from './lost.ts';
import { takesName } from './ownership.ts';
import { planPlacement } from './placement.ts';
import { planUpdates } from './update.ts';

/** The declarations that make a volume of this name with no request. */
export const permanentDeclarations = ({ cluster }: ClusterContext, name: string): HostVolumeDeclaration[] =>
  cluster.volumes.filter((one) => !one.onDemand && one.name === name);

/** Two declarations of one name that share a node would undo each other's writes. */
export async function checkApart(inventory: VolumeInventory, name: string): Promise<void> {
  const sameName = permanentDeclarations(inventory, name);
  if (sameName.length < 2) return;
  const keys = new Map<Node, string>();
  for (const declaration of sameName) {
    for (const node of await inventory.allNodes.matching(declaration)) {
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

/** Updates the volumes that requests made. It creates none, or it could bring back a volume that is being released. */
async function planOnDemand(
  inventory: VolumeInventory,
  declaration: HostVolumeDeclaration,
): Promise<VolumePlan> {
  const plans = [...inventory.volumes.keys()]
    .filter((name) => takesName(declaration, name) && permanentDeclarations(inventory, name).length === 0)
    .map(async (name) => {
      const desired = desiredVolume(inventory, declaration, { id: name.slice(declaration.name.length + 1) });
      return mergePlans([await planUpdates(desired), planLost(desired)]);
    });
  return mergePlans(await Promise.all(plans));
}

export async function planHostVolumes(inventory: VolumeInventory): Promise<VolumePlan> {
  const { reader, cluster, declarations, failures } = inventory;
  const subjectOf = ({ name }: HostVolumeDeclaration): Subject => inCluster(cluster, `host volume ${name}`);
  const stranded = planStrandedClaims(inventory);
  const volumes = await planEach(reader, declarations, subjectOf, async (declaration) => {
    if (declaration.onDemand) return planOnDemand(inventory, declaration);
    await checkApart(inventory, declaration.name);
    return planPlacement(desiredVolume(inventory, declaration), stranded);
  });
  return mergePlans([{ failures, checks: checkVolumes(inventory) }, volumes, stranded]);
}
