import type { QueuedEvent } from '../../events/sqs.ts';
import type { AutoScaling } from '../clients/aws/auto-scaling.ts';
import type { Run } from '../run/run.ts';
import { Drainer } from './drainer.ts';
import { merge } from './report.ts';

/** Answers a batch, and returns the ids of the messages to deliver again. */
export async function answerNodeBatch(
  run: Run,
  autoScaling: AutoScaling,
  batch: readonly Pick<QueuedEvent, 'messageId' | 'event' | 'sentAt'>[],
): Promise<string[]> {
  const drainer = new Drainer(run, autoScaling);
  const answers = await Promise.all(
    batch.map(async ({ messageId, event, sentAt }) => ({
      messageId,
      ...(await drainer.answer(event, sentAt)),
    })),
  );
  const { waiting, warnings, failures } = merge(...new Set(answers.map(({ report }) => report)));
  for (const what of waiting) run.log.info(what);
  for (const warning of warnings) run.log.warn(warning);
  for (const { subject, message } of failures) run.log.warn(`${subject}: ${message}`);
  return answers.filter(({ isUnfinished }) => isUnfinished).map(({ messageId }) => messageId);
}
