import type { Failure } from '../../lib/core/failure.ts';
import { distinct } from '../../lib/core/group-by.ts';
import { isFault } from '../../lib/reconcile/plan.ts';
import { mergeReports } from '../../lib/reconcile/result.ts';
import { certificateWarnings, checkCertificates } from '../../lib/status/certificates.ts';
import { checkCredentials } from '../../lib/tokens/credential/health.ts';
import { isRemoval } from '../../lib/tokens/step.ts';
import { withRun } from '../run/command-run.ts';
import { planJobs, planReportOf, repliesOf } from '../run/jobs.ts';
import { renderFullStatus, renderStatus } from '../views/status.ts';
import { present, type Globals } from '../views/terminal.ts';

interface StatusFlags {
  readonly cluster?: string;
  readonly remote?: boolean;
  readonly all?: boolean;
}

/** What fails a whole cluster need not be said again of each of its tokens. */
function withoutEchoes(failures: readonly Failure[]): Failure[] {
  const ofClusters = failures.filter(({ subject, cluster }) => subject === cluster);
  const isEcho = (one: Failure): boolean =>
    ofClusters.some(
      (whole) => whole !== one && whole.cluster === one.cluster && whole.message === one.message,
    );
  return failures.filter((one) => !isEcho(one));
}

/** A view of the plan. All is healthy if that has nothing to mend, and a token's routine work is no fault. */
export async function status(globals: Globals, { cluster, remote, all }: StatusFlags): Promise<void> {
  await withRun(globals, async (run, loaded) => {
    const [plans, checkedHere] = await Promise.all([
      planJobs(run, loaded, { cluster, remote, only: all ? undefined : 'tokens' }, [
        'tokens',
        'acl',
        'volumes',
        'nodes',
        'snapshots',
      ]),
      all && !remote ? checkCredentials(run, cluster) : [],
    ]);
    const replies = [...repliesOf(plans).values()];
    const report = mergeReports(replies);
    const tokens = replies.flatMap((reply) => reply.tokens ?? []);
    const credentials = [...checkedHere, ...replies.flatMap((reply) => reply.credentials ?? [])];
    const certificates = distinct([
      ...checkCertificates(run),
      ...replies.flatMap((reply) => reply.certificates ?? []),
    ]);
    const volumes = replies.flatMap((reply) => reply.volumes ?? []);
    const snapshots = replies.flatMap((reply) => reply.snapshots ?? []);
    const plan = planReportOf(repliesOf(plans));
    // A declared token has a state of its own.
    const changes = [...plan.changes, ...(all ? plan.tokens.filter(isRemoval) : [])];
    const warnings = distinct([...report.warnings, ...certificateWarnings(certificates)]);
    // Several jobs may meet the same cluster that is down.
    const met = distinct(report.failures, ({ subject, code }) => [subject, code]);

    const checks = all ? [...tokens, ...credentials, ...certificates, ...volumes, ...snapshots] : tokens;
    const healthy = checks.every((check) => check.healthy) && !changes.some(isFault) && met.length === 0;
    // The text gives each cause once, under what it ails.
    const explained = new Set([
      ...checks.map(({ reason }) => reason),
      ...changes.map(({ blocked }) => blocked),
    ]);
    const unexplained = met.filter(({ message }) => !explained.has(message));
    const failures = globals.json ? met : withoutEchoes(unexplained);
    if (!healthy) process.exitCode = 1;
    const invocation = { ...globals, remote };
    if (!all)
      return present(globals, { tokens, warnings, failures }, () =>
        renderStatus(tokens, failures, invocation),
      );
    const result = {
      healthy,
      tokens,
      credentials,
      certificates,
      volumes,
      snapshots,
      changes,
      warnings,
      failures,
    };
    return present(globals, result, () => renderFullStatus(result, invocation));
  });
}
