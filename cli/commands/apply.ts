import { StewardError } from '../../lib/core/errors.ts';
import { withRun } from '../run/command-run.ts';
import { preparePlan, type PlanOptions } from '../run/reconcile.ts';
import { stopGracefully } from '../run/signals.ts';
import { renderOutcome, renderPlan } from '../views/plan.ts';
import { confirm, log, present, print, type Globals } from '../views/terminal.ts';

export async function apply(globals: Globals, options: PlanOptions & { yes?: boolean }): Promise<void> {
  if (!options.yes && !process.stdin.isTTY) {
    throw new StewardError('unconfirmed', 'There is no terminal to ask on', {
      remedy: 'Read `steward plan`, then pass --yes.',
    });
  }
  await withRun(globals, async (run, loaded) => {
    const prepared = await preparePlan(run, loaded, options);
    const { report } = prepared;
    // An empty plan changes nothing, but applying it publishes its failures. A function would plan anew.
    if (report.changes.length === 0)
      return present(globals, options.remote ? report : await prepared.apply(), renderPlan);

    if (globals.json) log.info(renderPlan(report));
    else print(renderPlan(report));
    if (!options.yes) {
      for (const warning of report.warnings) log.warn(warning);
      for (const { subject, message } of report.failures) log.error(`${subject}: ${message}`);
      if (!(await confirm('Apply these changes?')))
        throw new StewardError('declined', 'Nothing was changed.');
    }
    stopGracefully(run);
    return present(globals, await prepared.apply(), renderOutcome);
  });
}
