import { StewardError } from '../../lib/core/errors.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import {
  previewSweep,
  sweep as sweepHere,
  sweepSummarySchema,
  type SweepSummary,
} from '../../lib/tokens/sweep/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { compareWithDeployed } from '../run/deployed-manifest.ts';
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

export async function sweep(
  globals: Globals,
  { cluster, remote, force, dryRun = false }: SweepFlags,
): Promise<void> {
  const summary = await withRun(globals, async (run, loaded): Promise<SweepSummary> => {
    if (remote) return runRemotely(run, loaded, sweepTokens, { cluster, dryRun }, sweepSummarySchema);
    const deployed = force ? undefined : await compareWithDeployed(run, loaded, { isPatient: !dryRun });
    if (deployed?.differsIn && !dryRun) {
      const message = `The manifest deployed in ${deployed.differsIn} differs from the local one, so nothing was changed`;
      throw new StewardError('stale-manifest', message, {
        remedy:
          'Run `steward sweep --remote`, update this checkout, or deploy it. --force sweeps by the local one.',
      });
    }
    if (!dryRun) stopGracefully(run);
    const swept = await (dryRun ? previewSweep : sweepHere)(run, { cluster, rotator: byCli(force) });
    return { ...swept, warnings: [...(deployed?.warnings ?? []), ...swept.warnings] };
  });
  present(globals, summary, dryRun ? () => renderTokenChanges(summary.changes) : renderWork);
}
