import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import {
  previewSweep,
  sweep as sweepHere,
  sweepSummarySchema,
  type SweepSummary,
} from '../../lib/tokens/sweep/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { compareWithDeployed, requireFresh } from '../run/deployed-manifest.ts';
import { runRemotely } from '../run/remote.ts';
import { stopGracefully } from '../run/signals.ts';
import { renderTokenChanges } from '../views/plan.ts';
import { present, warnOnce, type Globals } from '../views/terminal.ts';
import { renderSweep } from '../views/tokens.ts';

interface SweepFlags {
  readonly cluster?: string;
  readonly remote?: boolean;
  readonly dryRun?: boolean;
  readonly force?: boolean;
}

export async function sweep(
  globals: Globals,
  { cluster, remote, force, dryRun = false }: SweepFlags,
): Promise<void> {
  const summary = await withRun(globals, async (run, loaded): Promise<SweepSummary> => {
    if (remote) return runRemotely(run, loaded, sweepTokens, { cluster, dryRun }, sweepSummarySchema);
    const deployed = force ? undefined : await compareWithDeployed(run, loaded, { isPatient: !dryRun });
    if (deployed && !dryRun) requireFresh(deployed, 'sweep');
    for (const warning of deployed?.warnings ?? []) warnOnce(warning);
    if (!dryRun) stopGracefully(run);
    // It asks nobody, and is often run from cron.
    const request = { cluster, rotator: byCli(), isUnattended: true };
    const swept = await (dryRun ? previewSweep : sweepHere)(run, request);
    return { ...swept, warnings: [...(deployed?.warnings ?? []), ...swept.warnings] };
  });
  present(globals, summary, dryRun ? () => renderTokenChanges(summary.changes) : renderSweep);
}
