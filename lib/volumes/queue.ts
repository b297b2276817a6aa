import type { QueuedEvent } from '../../events/sqs.ts';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { SECOND } from '../core/clock.ts';
import { retryOf } from '../core/error-codes.ts';
import type { Run } from '../run/run.ts';
import { Provisioner, type Outcome, type VolumeFailure } from './provisioner.ts';

export function publishFailures(run: Run, volumeFailures: readonly VolumeFailure[]): void {
  const distinct = new Map(volumeFailures.map((detail) => [JSON.stringify(detail), detail]));
  for (const detail of distinct.values()) run.publish({ type: 'Volume Failed', detail });
}

const shouldRedeliver = ({ isEarly = false, volumeFailures }: Outcome): boolean =>
  isEarly || volumeFailures.some(({ error }) => retryOf(error.code) !== 'never');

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
  const again: string[] = [];
  const givenUp: VolumeFailure[] = [];
  const warnings = new Set<string>();
  for (const { messageId, sentAt, outcome } of answers) {
    if (shouldRedeliver(outcome) && run.clock.now() - sentAt < VOLUME_QUEUE.patience * SECOND)
      again.push(messageId);
    else givenUp.push(...outcome.volumeFailures);
    for (const warning of outcome.report.warnings) warnings.add(warning);
    for (const { subject, message } of outcome.report.failures) warnings.add(`${subject}: ${message}`);
  }
  for (const warning of warnings) run.log.warn(warning);
  publishFailures(run, givenUp);
  return again;
}
