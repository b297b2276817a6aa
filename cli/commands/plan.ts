import { isDeepStrictEqual } from 'node:util';
import type { Failure } from '../../lib/core/failure.ts';
import { isWork } from '../../lib/reconcile/result.ts';
import { isDrift } from '../../lib/tokens/step.ts';
import { withRun } from '../run/command-run.ts';
import { planJobs, planReportOf, repliesOf, type PlanOptions } from '../run/jobs.ts';
import { renderMarkdown } from '../views/markdown.ts';
import { renderPlan } from '../views/plan.ts';
import { describeFailure, present, type Globals } from '../views/terminal.ts';

export async function plan(
  globals: Globals,
  options: PlanOptions & { detailedExitcode?: boolean; format: 'text' | 'markdown' },
): Promise<void> {
  const replies = repliesOf(await withRun(globals, (run, loaded) => planJobs(run, loaded, options)));
  const report = planReportOf(replies);
  const deployedDiffers = [...replies.values()].some((reply) => reply.deployedDiffers) || undefined;
  const hasChanges = deployedDiffers || report.changes.some(isWork) || report.tokens.some(isDrift);
  if (options.detailedExitcode && hasChanges) process.exitCode = 2;

  // A reviewer's role may see the cluster and not the tokens' secrets, so those failures are only warnings.
  const ofOtherJobs = [...replies].flatMap(([name, { failures }]) => (name === 'tokens' ? [] : failures));
  const isFatal = (failure: Failure): boolean =>
    failure.code === 'blocked' || ofOtherJobs.some((other) => isDeepStrictEqual(other, failure));
  const unplanned = report.failures
    .filter((failure) => !isFatal(failure))
    .map((failure) => `The plan for tokens is incomplete. ${describeFailure(failure)}`);
  const result = {
    ...report,
    deployedDiffers,
    warnings: [...report.warnings, ...unplanned],
    failures: report.failures.filter(isFatal),
  };
  present(globals, result, options.format === 'markdown' ? renderMarkdown : renderPlan);
}
