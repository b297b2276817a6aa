import type { QueuedEvent } from '../../events/sqs.ts';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { redeliverIn } from '../clients/aws/queue.ts';
import { SECOND } from '../core/clock.ts';
import { retryOf } from '../core/error-codes.ts';
import { messageOf } from '../core/errors.ts';
import type { Run } from '../run/run.ts';
import { Provisioner, type VolumeOutcome, type VolumeFailure } from './provisioner.ts';

/** Without a route to SQS, the batch's other answers must not wait long. */
const SQS_TIMEOUT = 3 * SECOND;

export function publishFailures(run: Run, volumeFailures: readonly VolumeFailure[]): void {
  const distinct = new Map(volumeFailures.map((detail) => [JSON.stringify(detail), detail]));
  for (const detail of distinct.values()) run.publish({ type: 'Volume Failed', detail });
}

const shouldRedeliver = ({ isEarly = false, volumeFailures }: VolumeOutcome): boolean =>
  isEarly || volumeFailures.some(({ error }) => retryOf(error.code) !== 'never');

/** Whether it waits for what takes seconds, and is cheap to look for: a node to join, or another run to finish. */
const isWorthQuickRetry = ({ isEarly = false, volumeFailures }: VolumeOutcome): boolean =>
  isEarly || volumeFailures.some(({ error }) => error.code === 'no-node' || error.code === 'conflict');

/** The message waits in the queue and not in the function, of which only two run at a time. */
async function redeliverSoon(run: Run, messages: readonly QueuedEvent[]): Promise<void> {
  const { quickPause, quickTries, visibilityTimeout } = VOLUME_QUEUE;
  const receipts = messages.flatMap(({ receipt, receiveCount }) =>
    receipt && receiveCount <= quickTries ? receipt : [],
  );
  if (receipts.length === 0) return;
  const timing = { clock: run.clock, signal: AbortSignal.timeout(SQS_TIMEOUT) };
  await redeliverIn(timing, receipts, quickPause).catch((error: unknown) =>
    run.log.warn(
      `SQS could not bring the next try forward, so it comes only in ${visibilityTimeout} seconds. ${messageOf(error)}`,
    ),
  );
}

/** Answers a batch, and returns the ids of the messages to deliver again. The others' failures are published. */
export async function answerBatch(run: Run, batch: readonly QueuedEvent[]): Promise<string[]> {
  const provisioner = new Provisioner(run);
  const answers = await Promise.all(
    batch
      .toSorted((a, b) => a.sentAt - b.sentAt)
      .map(async (message) => ({
        ...message,
        outcome: await provisioner.answer(message.event, message.sentAt),
      })),
  );
  const again: typeof answers = [];
  const givenUp: VolumeFailure[] = [];
  const warnings = new Set<string>();
  for (const answer of answers) {
    const { sentAt, outcome } = answer;
    if (shouldRedeliver(outcome) && run.clock.now() - sentAt < VOLUME_QUEUE.giveUpAfter * SECOND)
      again.push(answer);
    else givenUp.push(...outcome.volumeFailures);
    for (const warning of outcome.report.warnings) warnings.add(warning);
    for (const { subject, message } of outcome.report.failures) warnings.add(`${subject}: ${message}`);
  }
  for (const warning of warnings) run.log.warn(warning);
  publishFailures(run, givenUp);
  await redeliverSoon(
    run,
    again.filter(({ outcome }) => isWorthQuickRetry(outcome)),
  );
  return again.map(({ messageId }) => messageId);
}
