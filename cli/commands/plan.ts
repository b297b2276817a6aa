import { blockedFailures } from '../../lib/reconcile/result.ts';
import { isDrift } from '../../lib/tokens/changes.ts';
import { withRun } from '../run/command-run.ts';
import { preparePlan, type PlanOptions } from '../run/reconcile.ts';
import { planTokens } from '../run/token-plan.ts';
import { renderMarkdown } from '../views/markdown.ts';
import { renderPlanWithTokens } from '../views/plan.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function plan(
  globals: Globals,
  options: PlanOptions & { detailedExitcode?: boolean; format: 'text' | 'markdown' },
): Promise<void> {
  const [{ report }, tokenPlan] = await withRun(globals, (run, loaded) =>
    Promise.all([preparePlan(run, loaded, options), planTokens(run, loaded, options)]),
  );
  const { tokens } = tokenPlan;
  // A cluster that cannot be read stops both halves of the plan, and is reported once.
  const warnings = tokenPlan.warnings.filter(
    (warning) => !report.failures.some(({ message }) => warning.endsWith(message)),
  );
  const deployedDiffers = report.deployedDiffers ?? tokenPlan.deployedDiffers;
  const hasChanges = deployedDiffers || report.changes.length > 0 || tokens.some(isDrift);
  if (options.detailedExitcode && hasChanges) process.exitCode = 2;
  const result = {
    ...report,
    tokens,
    deployedDiffers,
    warnings: [...report.warnings, ...warnings],
    failures: [...report.failures, ...blockedFailures(tokens)],
  };
  present(
    globals,
    result,
    options.format === 'markdown' ? renderMarkdown : () => renderPlanWithTokens(report, tokens),
  );
}
