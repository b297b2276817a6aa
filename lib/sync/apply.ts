import { MAX_LIST_BYTES, type StartedBy } from '../../events/outgoing.ts';
import { groupBy } from '../core/group-by.ts';
import { inBatches } from '../core/json-size.ts';
import { applyPlan } from '../reconcile/apply.ts';
import { historyOf } from '../reconcile/history.ts';
import type { Plan } from '../reconcile/plan.ts';
import { reportOf, type Result } from '../reconcile/result.ts';
import type { Run } from '../run/run.ts';
import type { SyncStep } from './steps.ts';
import { undoUnfinished } from './undo.ts';

/** Enough for the ledger to take many entries in one write, and few enough to finish soon after a Ctrl-C. */
const CONCURRENCY = 256;

/** Applies a plan of ACL objects, and publishes what changed and what failed in each cluster. */
export async function applyAcl(
  run: Run,
  plan: Plan<SyncStep>,
  startedBy: StartedBy = 'person',
): Promise<Result<SyncStep>> {
  const result = await undoUnfinished(run, plan.steps, await applyPlan(run, plan, CONCURRENCY));
  const report = reportOf(result);
  const applied = report.changes.filter(({ outcome }) => outcome === 'applied');
  for (const [cluster, all] of groupBy(applied, (change) => change.cluster)) {
    for (const changes of historyOf(all))
      run.publish({ type: 'ACL Changed', detail: { cluster, startedBy, changes } });
  }
  for (const [cluster, all] of groupBy(report.failures, (failure) => failure.cluster ?? '')) {
    for (const failures of inBatches(all, MAX_LIST_BYTES))
      run.publish({ type: 'ACL Sync Failed', detail: { cluster, failures } });
  }
  return result;
}
