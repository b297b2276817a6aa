import { sweepRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { sweep } from '../lib/tokens/sweep.ts';
import { addMetric, reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (raw, run, context) => {
  const request = parseEvent(sweepRequest, raw);
  const summary = await sweep(run, { ...request, arn: context.invokedFunctionArn, throughAwsOnly: true });
  if (!request.dryRun) {
    const rotated = new Set(summary.rotated);
    const left = summary.tokens.filter(({ token }) => !rotated.has(token));
    const inState = (...states: string[]): number =>
      left.filter(({ state }) => states.includes(state)).length;
    addMetric('TokensOverdue', inState('overdue', 'stuck', 'outdated', 'unrotated'));
    addMetric('TokensNearExpiry', inState('expiring', 'dead'));
  }
  return reportOutcome(summary, request);
});
