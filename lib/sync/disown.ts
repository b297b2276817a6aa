import { deleteRecord, listRecords } from '../clients/nomad/records.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { mergePlans, type Plan, type Step } from '../reconcile/plan.ts';
import type { Reader } from '../run/run.ts';
import { declarationsOf } from './declared.ts';
import { readInFull, readInventory, rulesIn } from './inventory.ts';
import { otherOwnerOf } from './ownership/owners.ts';
import { planDisown } from './removal.ts';

/** The steps that forget all that this manifest owns in a cluster, and leave the objects as they are. */
export async function planDisowning(reader: Reader, cluster: Cluster): Promise<Plan> {
  const inventory = await readInventory(reader, declarationsOf(reader.manifest, cluster));
  // Only a whole rule has a name to show.
  const failures = await readInFull(reader, inventory, rulesIn(inventory));
  const steps: Step[] = [...inventory.objects.values()]
    .filter((object) => object.owner && !otherOwnerOf(inventory, object))
    .map((object) => planDisown(inventory, object));

  const folder = { namespace: '*', path: `nomad-steward/${reader.manifest.name}/` };
  const records = cluster.type === 'nomad' ? await listRecords(await reader.connect(cluster), folder) : [];
  const tidying: Step = {
    change: {
      cluster: cluster.name,
      kind: 'records',
      name: `of ${inventory.owner}`,
      action: 'delete',
      fields: [],
    },
    needs: steps,
    async write(run) {
      const client = await run.connect(cluster);
      await inventory.ledger.tidy({ client, timing: run });
      await Promise.all(records.map((at) => deleteRecord(client, at)));
    },
  };
  const hasRecords = records.length + inventory.ledger.namesUnder('').length > 0;
  return mergePlans([{ steps: hasRecords ? [...steps, tidying] : steps, failures }]);
}
