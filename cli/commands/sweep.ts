import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { sweep as sweepHere, sweepSummarySchema, type SweepSummary } from '../../lib/tokens/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { runRemotely } from '../run/remote.ts';
import { stopGracefully } from '../run/signals.ts';
import { present, type Globals } from '../views/terminal.ts';
import { renderWork } from '../views/tokens.ts';

export interface SweepFlags {
  readonly cluster?: string;
  readonly remote?: boolean;
}

export function runSweep(
  globals: Globals,
  { cluster, remote }: SweepFlags,
  dryRun: boolean,
): Promise<SweepSummary> {
  return withRun(globals, (run, loaded) => {
    if (remote) return runRemotely(run, loaded, sweepTokens, { cluster, dryRun }, sweepSummarySchema);
    if (!dryRun) stopGracefully(run);
    return sweepHere(run, { cluster, dryRun });
  });
}

export async function sweep(globals: Globals, flags: SweepFlags): Promise<void> {
  present(globals, await runSweep(globals, flags, false), renderWork);
}
