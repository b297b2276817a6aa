import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { blockedFailures } from '../../lib/reconcile/apply.ts';
import { sweep, sweepSummarySchema } from '../../lib/tokens/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { runRemotely } from '../run/remote.ts';
import { present, type Globals } from '../views/terminal.ts';
import { renderStatus } from '../views/tokens.ts';

export async function status(
  globals: Globals,
  { cluster, remote }: { readonly cluster?: string; readonly remote?: boolean },
): Promise<void> {
  const request = { cluster, dryRun: true };
  const {
    tokens,
    changes = [],
    warnings,
    failures,
  } = await withRun(globals, (run, loaded) =>
    remote ? runRemotely(run, loaded, sweepTokens, request, sweepSummarySchema) : sweep(run, request),
  );
  if (tokens.some(({ healthy }) => !healthy)) process.exitCode = 1;
  const result = { tokens, warnings, failures: [...failures, ...blockedFailures(changes)] };
  present(globals, result, () => renderStatus(tokens, Date.now()));
}
