import { describeFailure } from '../../lib/core/wording.ts';
import { isWork } from '../../lib/reconcile/result.ts';
import { withRun } from '../run/command-run.ts';
import { compareWithDeployed, requireFresh, usesAws } from '../run/deployed-manifest.ts';
import { applyJobs, planJobs, planReportOf, repliesOf, type PlanOptions } from '../run/jobs.ts';
import { stopGracefully } from '../run/signals.ts';
import { confirm, requireTerminal } from '../views/confirm.ts';
import { renderOutcome, renderPlan } from '../views/plan.ts';
import { log, present, print, warnOnce, type Globals } from '../views/terminal.ts';

export async function apply(globals: Globals, options: PlanOptions & { yes?: boolean }): Promise<void> {
  if (!options.yes) requireTerminal('Read `steward plan`, then pass --yes.');
  await withRun(globals, async (run, loaded) => {
    const mayBeStale = usesAws(run.manifest) && !options.remote && !options.force;
    const [plans, deployed] = await Promise.all([
      planJobs(run, loaded, options),
      mayBeStale ? compareWithDeployed(run, loaded, { isPatient: true }) : undefined,
    ]);
    if (deployed) requireFresh(deployed, 'apply');

    const shown = planReportOf(repliesOf(plans));
    const stale = deployed?.warnings ?? [];
    const hasWork = [...shown.changes, ...shown.tokens].some(isWork);
    if (hasWork) {
      (globals.json ? log.info : print)(renderPlan(shown));
      for (const warning of [...shown.warnings, ...stale]) warnOnce(warning);
      if (!options.yes) {
        for (const failure of shown.failures) log.error(describeFailure(failure));
        await confirm('Apply these changes?');
      }
      stopGracefully(run);
    }

    const report = await applyJobs(run, plans, options);
    present(
      globals,
      { ...report, warnings: [...report.warnings, ...stale] },
      hasWork ? renderOutcome : renderPlan,
    );
  });
}
