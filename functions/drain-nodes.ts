import * as z from 'zod';
import { byHand } from '../events/by-hand.ts';
import { NODE_QUEUE } from '../events/node-events.ts';
import { has, parseEvent } from '../events/parse.ts';
import { AutoScaling } from '../lib/clients/aws/auto-scaling.ts';
import { GROUPS_VARIABLE } from '../lib/deployment/names.ts';
import { answerNotices, drainerOf } from '../lib/nodes/drainer.ts';
import { summaryOf } from '../lib/nodes/plan.ts';
import { catchUp } from '../lib/nodes/schedule.ts';
import { applyPlan } from '../lib/reconcile/apply.ts';
import { answerOnce, answerQueue } from '../lib/reconcile/queue.ts';
import { preview } from '../lib/reconcile/result.ts';
import { qualifierOf, reportOutcome, stewardHandler } from './middleware.ts';

const groupNames = z.array(z.string()).parse(JSON.parse(process.env[GROUPS_VARIABLE] ?? '[]'));

export const handler = stewardHandler(async (event, run, context) => {
  if (has(event, 'Records')) return answerQueue(run, event, NODE_QUEUE, answerNotices);
  if (has(event, 'detail-type'))
    return reportOutcome(run, await answerOnce(run, event, answerNotices), parseEvent(byHand, {}));

  const request = parseEvent(byHand, event);
  const drainer = drainerOf(run, request.dryRun ? preview : (plan) => applyPlan(run, plan));
  const scope = { cluster: request.cluster, groupNames, isDeployment: qualifierOf(context) !== undefined };
  const result = await catchUp(drainer, new AutoScaling(run), scope);
  return reportOutcome(run, summaryOf(result), request);
});
