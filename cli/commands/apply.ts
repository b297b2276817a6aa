import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import type { Report } from '../../lib/reconcile/result.ts';
import type { Run } from '../../lib/run/run.ts';
import { inSecretsManager } from '../../lib/values/references.ts';
import { withRun } from '../run/command-run.ts';
import { warnIfStale } from '../run/deployed-manifest.ts';
import { preparePlan, type PlanOptions } from '../run/reconcile.ts';
import { stopGracefully } from '../run/signals.ts';
import { planTokens } from '../run/token-plan.ts';
import { confirm, requireTerminal } from '../views/confirm.ts';
import { renderOutcome, renderPlan, WHO_MINTS } from '../views/plan.ts';
import { count, log, present, print, warnOnce, type Globals } from '../views/terminal.ts';

/** Warns that tokens are still to be minted, and that a deployed manifest which differs will undo this (O4). */
async function findCaveats(run: Run, loaded: LoadedManifest, options: PlanOptions): Promise<string[]> {
  const { manifest } = run;
  const usesAws =
    declaredTokens(manifest).length > 0 ||
    manifest.clusters.some(({ credential }) => inSecretsManager(credential));
  const [stale, { tokens }] = await Promise.all([
    usesAws && !options.remote ? warnIfStale(run, loaded) : [],
    planTokens(run, loaded, options),
  ]);
  const waiting = `${count(tokens.length, 'change to a token is', 'changes to tokens are')} left, as \`steward plan\` shows. ${WHO_MINTS}`;
  return [...stale, ...(tokens.length > 0 ? [waiting] : [])];
}

export async function apply(globals: Globals, options: PlanOptions & { yes?: boolean }): Promise<void> {
  if (!options.yes) requireTerminal('Read `steward plan`, then pass --yes.');
  await withRun(globals, async (run, loaded) => {
    const [prepared, caveats] = await Promise.all([
      preparePlan(run, loaded, options),
      findCaveats(run, loaded, options),
    ]);
    const withCaveats = (report: Report): Report => ({
      ...report,
      warnings: [...report.warnings, ...caveats],
    });
    const report = withCaveats(prepared.report);
    // An empty plan is still applied, to publish its failures. Not with --remote, where the function would plan anew.
    if (report.changes.length === 0)
      return present(globals, options.remote ? report : withCaveats(await prepared.apply()), renderPlan);

    if (globals.json) log.info(renderPlan(report));
    else print(renderPlan(report));
    if (!options.yes) {
      for (const warning of report.warnings) warnOnce(warning);
      for (const { subject, message } of report.failures) log.error(`${subject}: ${message}`);
      await confirm('Apply these changes?');
    }
    stopGracefully(run);
    return present(globals, withCaveats(await prepared.apply()), renderOutcome);
  });
}
