import { groupBy } from '../group-by.ts';
import { applyPlan, type Report } from '../reconcile/apply.ts';
import type { Plan } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';

/** EventBridge takes ten events in a call, and 256 KB in all. */
const MAX_LIST_BYTES = 20_000;

function inBatches<T>(items: readonly T[]): T[][] {
  const batches: T[][] = [];
  let room = 0;
  for (const item of items) {
    const bytes = Buffer.byteLength(JSON.stringify(item));
    if (bytes > room) {
      batches.push([]);
      room = MAX_LIST_BYTES;
    }
    batches.at(-1)?.push(item);
    room -= bytes;
  }
  return batches;
}

/** Applies a plan of ACL objects, and publishes what changed and what failed in each cluster. */
export async function applyAcl(run: Run, plan: Plan): Promise<Report> {
  const report = await applyPlan(plan, run.log);
  const applied = report.changes.filter(({ outcome }) => outcome === 'applied');
  for (const [cluster, all] of groupBy(applied, (change) => change.cluster)) {
    for (const changes of inBatches(all.map(({ kind, name, action }) => ({ kind, name, action }))))
      run.publish({ type: 'ACL Changed', detail: { cluster, changes } });
  }
  // A failure's subject starts with its cluster, whose name holds no colon.
  for (const [cluster, all] of groupBy(report.failures, ({ subject }) => subject.replace(/:.*/s, ''))) {
    for (const failures of inBatches(all))
      run.publish({ type: 'ACL Sync Failed', detail: { cluster, failures } });
  }
  return report;
}
