import { withRun } from '../run/command-run.ts';
import { preparePlan, type PlanOptions } from '../run/reconcile.ts';
import { renderPlan } from '../views/plan.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function plan(
  globals: Globals,
  options: PlanOptions & { detailedExitcode?: boolean },
): Promise<void> {
  const { report } = await withRun(globals, (run, loaded) => preparePlan(run, loaded, options));
  if (options.detailedExitcode && report.changes.length > 0) process.exitCode = 2;
  present(globals, report, renderPlan);
}
