import { isWork } from '../../lib/reconcile/result.ts';
import { isDrift, isRemoval } from '../../lib/tokens/step.ts';
import { withRun } from '../run/command-run.ts';
import { planJobs, planReportOf, repliesOf, type PlanOptions } from '../run/jobs.ts';
import { renderMarkdown } from '../views/markdown.ts';
import { renderPlan } from '../views/plan.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function plan(
  globals: Globals,
  options: PlanOptions & { detailedExitcode?: boolean; format: 'text' | 'markdown' },
): Promise<void> {
  const replies = repliesOf(await withRun(globals, (run, loaded) => planJobs(run, loaded, options)));
  const report = planReportOf(replies);
  const deployedDiffers = [...replies.values()].some((reply) => reply.deployedDiffers) || undefined;
  const changes = [...report.changes, ...report.tokens.filter((one) => isDrift(one) || isRemoval(one))];
  const hasChanges = deployedDiffers || changes.some(isWork);
  if (options.detailedExitcode && hasChanges) process.exitCode = 2;
  present(
    globals,
    { ...report, deployedDiffers },
    options.format === 'markdown' ? renderMarkdown : renderPlan,
  );
}
