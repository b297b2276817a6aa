import { blockedFailures } from '../../lib/reconcile/apply.ts';
import { isDrift } from '../../lib/tokens/changes.ts';
import { withRun } from '../run/command-run.ts';
import { preparePlan, type PlanOptions } from '../run/reconcile.ts';
import { planTokens } from '../run/token-plan.ts';
import { renderPlanWithTokens } from '../views/plan.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function plan(
  globals: Globals,
  options: PlanOptions & { detailedExitcode?: boolean },
): Promise<void> {
  const [{ report }, { tokens, warnings }] = await withRun(globals, (run, loaded) =>
    Promise.all([preparePlan(run, loaded, options), planTokens(run, loaded, options)]),
  );
  if (options.detailedExitcode && (report.changes.length > 0 || tokens.some(isDrift))) process.exitCode = 2;
  const result = {
    ...report,
    tokens,
    warnings: [...report.warnings, ...warnings],
    failures: [...report.failures, ...blockedFailures(tokens)],
  };
  present(globals, result, () => renderPlanWithTokens(report, tokens));
}
