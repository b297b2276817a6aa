import { sweepRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { StewardError } from '../lib/core/errors.ts';
import { BEFORE_SCHEDULES_ALIAS } from '../lib/deployment/names.ts';
import { checkCredentials } from '../lib/tokens/credential/health.ts';
import { audit } from '../lib/tokens/migration/audit.ts';
import { settleRotations } from '../lib/tokens/rotation/before-schedules.ts';
import { byFunction } from '../lib/tokens/rotation/rotators.ts';
import { previewSweep, sweep } from '../lib/tokens/sweep/sweep.ts';
import { whoCan } from '../lib/who-can/who-can.ts';
import { addMetric, qualifierOf, reportOutcome, stewardHandler } from './middleware.ts';

/** A function's reply holds 6 MB. */
const MAX_REPLY_BYTES = 6e6;

function withinReplyLimit<Result>(result: Result): Result {
  if (Buffer.byteLength(JSON.stringify(result)) < MAX_REPLY_BYTES) return result;
  throw new StewardError('too-many', "So many tokens do not fit in a function's reply", {
    remedy: 'Drop --remote, or audit one cluster with --cluster.',
  });
}

export const handler = stewardHandler(async (raw, run, context) => {
  const qualifier = qualifierOf(context);
  if (qualifier === BEFORE_SCHEDULES_ALIAS) {
    // To fail here would fail a rollback, for a secret whose schedule may not even change.
    for (const { subject, message } of await settleRotations(run)) run.log.warn(`${subject}: ${message}`);
    return undefined;
  }

  const request = parseEvent(sweepRequest, raw);
  const asking = { ...request, dryRun: true };
  if (request.audit) return reportOutcome(run, withinReplyLimit(await audit(run, request.cluster)), asking);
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

  const summary = await sweep(run, sweeping);
  const left = summary.tokens.filter(({ token }) => !summary.rotated.includes(token));
  const inState = (...states: string[]): number => left.filter(({ state }) => states.includes(state)).length;
  addMetric('TokensOverdue', inState('overdue', 'stuck', 'outdated', 'unrotated'));
  addMetric('TokensNearExpiry', inState('expiring', 'dead'));
  return reportOutcome(run, summary, request);
});
