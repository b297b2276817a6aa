import { sweep as sweepHere, sweepSummarySchema, type SweepSummary } from '../tokens/sweep.ts';
import { withRun } from './command-run.ts';
import { runRemotely } from './remote.ts';
import { present, type Globals } from './terminal.ts';
import { renderWork } from './token-view.ts';

export interface SweepFlags {
  readonly cluster?: string;
  readonly remote?: boolean;
}

export function runSweep(
  globals: Globals,
  { cluster, remote }: SweepFlags,
  dryRun: boolean,
): Promise<SweepSummary> {
  return withRun(globals, (run, loaded) =>
    remote
      ? runRemotely(run, loaded, 'sweep-tokens', { cluster, dryRun }, sweepSummarySchema)
      : sweepHere(run, { cluster, dryRun }),
  );
}

export async function sweep(globals: Globals, flags: SweepFlags): Promise<void> {
  present(globals, await runSweep(globals, flags, false), renderWork);
}
