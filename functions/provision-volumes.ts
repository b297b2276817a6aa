import type { SQSBatchResponse } from 'aws-lambda';
import { reconcileRequest } from '../events/by-hand.ts';
import { has, parseEvent } from '../events/parse.ts';
import { queueBatch } from '../events/sqs.ts';
import { checkVolumes } from '../lib/status/volumes.ts';
import { Provisioner } from '../lib/volumes/provisioner.ts';
import { answerBatch, publishFailures } from '../lib/volumes/queue.ts';
import { reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (event, run) => {
  if (has(event, 'Records')) {
    const again = await answerBatch(run, parseEvent(queueBatch, event).Records);
    return { batchItemFailures: again.map((id) => ({ itemIdentifier: id })) } satisfies SQSBatchResponse;
  }

  // An EventBridge event that comes without the queue, as from the console, gets one try.
  const isEvent = has(event, 'detail-type');
  const request = parseEvent(reconcileRequest, isEvent ? {} : event);
  const provisioner = new Provisioner(run);
  const [{ report, volumeFailures }, volumes] = await Promise.all([
    isEvent ? provisioner.answer(event) : provisioner.reconcile(request),
    // For `status --all`.
    request.dryRun
      ? checkVolumes(run, request.cluster, (one) => one.volumeCredential ?? one.credential)
      : undefined,
  ]);
  if (!request.dryRun) publishFailures(run, volumeFailures);
  return reportOutcome(run, { ...report, volumes }, request);
});
