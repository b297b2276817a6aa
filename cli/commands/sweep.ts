import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { blockedFailures } from '../../lib/reconcile/result.ts';
import { sweep as sweepHere, sweepSummarySchema, type SweepSummary } from '../../lib/tokens/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { refuseIfStale, warnIfStale } from '../run/deployed-manifest.ts';
import { runRemotely } from '../run/remote.ts';
import { stopGracefully } from '../run/signals.ts';
import { renderTokenChanges } from '../views/plan.ts';
import { present, type Globals } from '../views/terminal.ts';
import { renderWork } from '../views/tokens.ts';

interface SweepFlags {
  readonly cluster?: string;
  readonly remote?: boolean;
  readonly dryRun?: boolean;
  readonly force?: boolean;
}

export async function sweep(globals: Globals, flags: SweepFlags): Promise<void> {
  const { cluster, remote, force, dryRun = false } = flags;
  const summary = await withRun(globals, async (run, loaded): Promise<SweepSummary> => {
    if (remote) return runRemotely(run, loaded, sweepTokens, { cluster, dryRun }, sweepSummarySchema);
    const stale = force ? [] : await (dryRun ? warnIfStale : refuseIfStale)(run, loaded);
    if (!dryRun) stopGracefully(run);
    const swept = await sweepHere(run, { cluster, dryRun, force });
    return { ...swept, warnings: [...stale, ...swept.warnings] };
  });
  const { changes, failures } = summary;
  const result = { ...summary, failures: [...failures, ...blockedFailures(changes ?? [])] };
  present(globals, result, () => {
    if (changes) return renderTokenChanges(changes);
    return `${dryRun ? 'Nothing was changed. A sweep would report:\n' : ''}${renderWork(summary)}`;
  });
}
