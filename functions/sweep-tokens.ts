import { sweepRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { MINUTE } from '../lib/core/clock.ts';
import { StewardError } from '../lib/core/errors.ts';
import { jsonBytes } from '../lib/core/json-size.ts';
import { describeFailure } from '../lib/core/wording.ts';
import {
  BEFORE_SCHEDULES_ALIAS,
  metricOfEvent,
  NEW_FOR_VARIABLE,
  WIPED_METRIC,
} from '../lib/deployment/names.ts';
import { listLogins } from '../lib/logins/live/logins.ts';
import { NewManagementTokens } from '../lib/logins/live/new-management.ts';
import { revokeLogins } from '../lib/logins/live/revoke.ts';
import { checkCredentials } from '../lib/tokens/credential/health.ts';
import { findWiped } from '../lib/tokens/credential/unattended.ts';
import { audit } from '../lib/tokens/migration/audit.ts';
import { settleRotations } from '../lib/tokens/rotation/before-schedules.ts';
import { byFunction } from '../lib/tokens/rotation/rotators.ts';
import { previewSweep, sweep } from '../lib/tokens/sweep/sweep.ts';
import { whoCan } from '../lib/who-can/who-can.ts';
import { addMetric, qualifierOf, reportOutcome, stewardHandler } from './middleware.ts';

/** A function's reply holds 6 MB. */
const MAX_REPLY_BYTES = 6e6;

function withinReplyLimit<Result>(result: Result): Result {
  if (jsonBytes(result) < MAX_REPLY_BYTES) return result;
  throw new StewardError('too-many', "So many tokens do not fit in a function's reply", {
    remedy: 'Drop --remote, or ask about one cluster with --cluster.',
  });
}

export const handler = stewardHandler(async (raw, run, context) => {
  const qualifier = qualifierOf(context);
  if (qualifier === BEFORE_SCHEDULES_ALIAS) {
    // To fail here would fail a rollback, for a secret whose schedule may not even change.
    for (const failure of await settleRotations(run)) run.log.warn(describeFailure(failure));
    return undefined;
  }

  const request = parseEvent(sweepRequest, raw);
  const asking = { ...request, dryRun: true };
  if (request.audit) return reportOutcome(run, withinReplyLimit(await audit(run, request.cluster)), asking);
  if (request.revokeLogins) {
    if (!request.logins || request.dryRun)
      throw new StewardError('invalid-event', '`revokeLogins` needs `logins`, and has no dry run.');
    return reportOutcome(run, await revokeLogins(run, request.logins, request.revokeLogins), request);
  }
  if (request.logins)
    return reportOutcome(
      run,
      withinReplyLimit(await listLogins(run, request.cluster, request.logins)),
      asking,
    );
  if (request.whoCan)
    return reportOutcome(
      run,
      withinReplyLimit(await whoCan(run, request.cluster ?? '', request.whoCan)),
      asking,
    );

  const sweeping = {
    ...request,
    rotator: byFunction(),
    isUnattended: !request.confirmed,
    occasion: qualifier === undefined ? 'routine' : 'asked',
    arn: context.invokedFunctionArn,
  } as const;
  if (request.dryRun) {
    // This function's role may read no other credential.
    const checking = checkCredentials(run, request.cluster, ['credential']);
    return reportOutcome(
      run,
      { ...(await previewSweep(run, sweeping)), credentials: await checking },
      request,
    );
  }

  const newFor = Number(process.env[NEW_FOR_VARIABLE] ?? 0) * MINUTE;
  const newcomers = newFor > 0 ? new NewManagementTokens(run, run.clock.now() - newFor) : undefined;
  const swept = await sweep(run, { ...sweeping, onStranger: newcomers?.onStranger });
  const wiped = await findWiped(run, swept.failures);
  const failures = [...wiped, ...swept.failures, ...((await newcomers?.failures()) ?? [])];
  const summary = { ...swept, failures };
  addMetric(WIPED_METRIC, wiped.length);
  // Each event adds one. With this, the alarm has a data point for every sweep.
  addMetric(metricOfEvent('Management Token Found'), 0);
  const left = summary.tokens.filter(({ token }) => !summary.rotated.includes(token));
  const inState = (...states: string[]): number => left.filter(({ state }) => states.includes(state)).length;
  addMetric('TokensOverdue', inState('overdue', 'stuck', 'outdated', 'unrotated'));
  addMetric('TokensNearExpiry', inState('expiring', 'dead'));
  return reportOutcome(run, summary, request);
});
