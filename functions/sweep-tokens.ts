import { sweepRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { BEFORE_SCHEDULES_ALIAS } from '../lib/deployment/names.ts';
import { audit, withinReplyLimit } from '../lib/migration/audit.ts';
import { checkCredentials } from '../lib/status/credentials.ts';
import { settleRotations } from '../lib/tokens/before-schedules.ts';
import { sweep } from '../lib/tokens/sweep.ts';
import { addMetric, qualifierOf, reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (raw, run, context) => {
  const qualifier = qualifierOf(context);
  if (qualifier === BEFORE_SCHEDULES_ALIAS) {
    // To fail here would fail a rollback, for a secret whose schedule may not even change.
    for (const { subject, message } of await settleRotations(run)) run.log.warn(`${subject}: ${message}`);
    return undefined;
  }

  const request = parseEvent(sweepRequest, raw);
  if (request.audit)
    return reportOutcome(run, withinReplyLimit(await audit(run, request.cluster)), {
      ...request,
      dryRun: true,
    });

  // For `status --all`. This function's role may read no other credential.
  const checking = request.dryRun ? checkCredentials(run, request.cluster, ['credential']) : undefined;
  const summary = await sweep(run, {
    ...request,
    arn: context.invokedFunctionArn,
    throughAwsOnly: true,
    isDeployment: qualifier !== undefined,
  });
  if (!request.dryRun) {
    const rotated = new Set(summary.rotated);
    const left = summary.tokens.filter(({ token }) => !rotated.has(token));
    const inState = (...states: string[]): number =>
      left.filter(({ state }) => states.includes(state)).length;
    addMetric('TokensOverdue', inState('overdue', 'stuck', 'outdated', 'unrotated'));
    addMetric('TokensNearExpiry', inState('expiring', 'dead'));
  }
  return reportOutcome(run, { ...summary, credentials: await checking }, request);
});
