import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { blockedFailures } from '../../lib/reconcile/result.ts';
import { certificateWarnings, checkCertificates } from '../../lib/status/certificates.ts';
import { sweep, sweepSummarySchema } from '../../lib/tokens/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { runRemotely } from '../run/remote.ts';
import { findHere, findRemotely } from '../run/status.ts';
import { renderFullStatus, renderStatus } from '../views/status.ts';
import { present, type Globals } from '../views/terminal.ts';

interface StatusFlags {
  readonly cluster?: string;
  readonly remote?: boolean;
  readonly all?: boolean;
}

async function statusOfAll(globals: Globals, { cluster, remote }: StatusFlags): Promise<void> {
  await withRun(globals, async (run, loaded) => {
    const found = await (remote ? findRemotely(run, loaded, cluster) : findHere(run, cluster));
    const { tokens, credentials, certificates, volumes, changes } = found;
    const healthy =
      [...tokens, ...credentials, ...certificates, ...volumes].every((one) => one.healthy) &&
      changes.length + found.failures.length === 0;
    if (!healthy) process.exitCode = 1;
    const warnings = [...new Set([...found.warnings, ...certificateWarnings(certificates)])];
    const result = { healthy, ...found, warnings };
    present(globals, result, () => renderFullStatus(result, { ...globals, remote }, Date.now()));
  });
}

export async function status(globals: Globals, flags: StatusFlags): Promise<void> {
  if (flags.all) return statusOfAll(globals, flags);
  const { cluster, remote } = flags;
  const request = { cluster, dryRun: true };
  return withRun(globals, async (run, loaded) => {
    const summary = await (remote
      ? runRemotely(run, loaded, sweepTokens, request, sweepSummarySchema)
      : sweep(run, request));
    const { tokens, changes = [] } = summary;
    if (tokens.some(({ healthy }) => !healthy)) process.exitCode = 1;
    const warnings = [...summary.warnings, ...certificateWarnings(checkCertificates(run))];
    const result = { tokens, warnings, failures: [...summary.failures, ...blockedFailures(changes)] };
    present(globals, result, () => renderStatus(tokens, { ...globals, remote }, Date.now()));
  });
}
