import { deleteHostVolume, readHostVolume } from '../../clients/nomad/host-volumes.ts';
import { deleteRecord, listRecords, readRecord } from '../../clients/nomad/records.ts';
import { inCluster, type Subject } from '../../core/failure.ts';
import { planEach } from '../../reconcile/plan.ts';
import { qualified, stepIn, type VolumePlan, type VolumeStep } from '../common/step.ts';
import type { VolumeInventory } from '../host/inventory.ts';
import { isUp } from '../host/nodes.ts';
import { ownerOf } from '../host/ownership.ts';
import { editHistory, explainDenial, historyPath, noteIn, type Note } from './history.ts';

/** Moves a note into its volume's variable, or just deletes it if the volume is gone. On a node that is down it stays. */
export function noteStep(inventory: VolumeInventory, note: Note): VolumeStep | [] {
  const node = inventory.allNodes.get(note.nodeId);
  if (node && !isUp(node)) return [];
  const name = qualified(note.namespace, note.name);
  return stepIn(inventory, { kind: 'volume note', name, action: 'delete' }, async (writer) => {
    const volume = await readHostVolume(writer.nomad, { id: note.volumeId, namespace: note.namespace });
    if (volume) await editHistory(writer, volume);
    await deleteHostVolume(writer.nomad, note, { force: !node });
  });
}

/** The variables of volumes that are gone, as after a release that was cut short. */
async function orphanSteps(inventory: VolumeInventory, namespace: string): Promise<VolumeStep[]> {
  const { reader, nomad, declarations, byId } = inventory;
  const folder = historyPath(reader, { id: '', namespace });
  if (declarations.some((one) => one.releasable && one.namespace === namespace)) {
    // Without permission this answers 403, while the list is just empty.
    await readRecord(nomad, historyPath(reader, { id: 'any', namespace })).catch(explainDenial(folder));
  }
  const steps = (await listRecords(nomad, folder)).map(async ({ path }) => {
    const id = path.slice(folder.path.length);
    // The volume may be younger than the inventory, or no longer declared.
    if (byId.has(id) || (await readHostVolume(nomad, { id, namespace }))) return [];
    const name = qualified(namespace, path);
    return stepIn(inventory, { kind: 'volume history', name, action: 'delete' }, (writer) =>
      deleteRecord(writer.nomad, { namespace, path }).catch(explainDenial(folder)),
    );
  });
  return (await Promise.all(steps)).flat();
}

/** Only the function moves notes. If the CLI did, a function that is deployed later than it would miss them. */
export function planUpkeep(inventory: VolumeInventory, isFunction: boolean): Promise<VolumePlan> {
  const { reader, cluster, declarations, listed, byId } = inventory;
  const ids = new Set(listed.map(({ id }) => id));
  function isObsolete({ volumeId }: Note): boolean {
    const volume = byId.get(volumeId);
    return volume ? isFunction && Boolean(ownerOf(inventory, volume)?.releasable) : !ids.has(volumeId);
  }
  const notes = listed.flatMap((stub) => noteIn(stub) ?? []).filter(isObsolete);
  const namespaces = [...new Set(declarations.map(({ namespace }) => namespace))];
  const subjectOf = (namespace: string): Subject => inCluster(cluster, `releasable volumes in ${namespace}`);
  return planEach(reader, namespaces, subjectOf, async (namespace) => ({
    steps: [
      ...(await orphanSteps(inventory, namespace)),
      ...notes.flatMap((note) => (note.namespace === namespace ? noteStep(inventory, note) : [])),
    ],
  }));
}
