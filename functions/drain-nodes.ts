import type { SQSBatchResponse } from 'aws-lambda';
import * as z from 'zod';
import { byHand } from '../events/by-hand.ts';
import { has, parseEvent } from '../events/parse.ts';
import { queueBatch } from '../events/sqs.ts';
import { AutoScaling } from '../lib/clients/aws/auto-scaling.ts';
import { GROUPS_VARIABLE } from '../lib/deployment/names.ts';
import { Drainer } from '../lib/nodes/drainer.ts';
import { answerNodeBatch } from '../lib/nodes/queue.ts';
import { catchUp } from '../lib/nodes/schedule.ts';
import { reportOutcome, stewardHandler } from './middleware.ts';

const groupNames = z.array(z.string()).parse(JSON.parse(process.env[GROUPS_VARIABLE] ?? '[]'));

export const handler = stewardHandler(async (event, run) => {
  const autoScaling = new AutoScaling(run);
  if (has(event, 'Records')) {
    const again = await answerNodeBatch(run, autoScaling, parseEvent(queueBatch, event).Records);
    return { batchItemFailures: again.map((id) => ({ itemIdentifier: id })) } satisfies SQSBatchResponse;
  }
  // An EventBridge event that comes without the queue, as from the console, gets one try.
  if (has(event, 'detail-type')) {
    const { report } = await new Drainer(run, autoScaling).answer(event, run.clock.now());
    return reportOutcome(run, report, parseEvent(byHand, {}));
  }
  const request = parseEvent(byHand, event);
  return reportOutcome(run, await catchUp(run, autoScaling, { ...request, groupNames }), request);
});
