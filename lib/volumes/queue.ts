import type { QueuedEvent } from '../../events/volume-events.ts';
import { VOLUME_QUEUE } from '../../events/volume-triggers.ts';
import { SECOND } from '../core/clock.ts';
import { retryOf } from '../core/error-codes.ts';
import type { Run } from '../run/run.ts';
import { Provisioner, type Outcome, type Setback } from './provisioner.ts';

export function publishSetbacks(run: Run, setbacks: readonly Setback[]): void {
  const distinct = new Map(setbacks.map((detail) => [JSON.stringify(detail), detail]));
  for (const detail of distinct.values()) run.publish({ type: 'Volume Failed', detail });
}

const mayPass = ({ isEarly = false, setbacks }: Outcome): boolean =>
  isEarly || setbacks.some(({ error }) => retryOf(error.code) !== 'never');

/** Answers a batch, and returns the ids of the messages to deliver again. The others' failures are published. */
export async function answerBatch(run: Run, batch: readonly QueuedEvent[]): Promise<string[]> {
  const provisioner = new Provisioner(run);
  const answers = await Promise.all(
    batch
      .toSorted((a, b) => a.sentAt - b.sentAt)
      .map(async (message) => ({ ...message, outcome: await provisioner.answer(message.event) })),
  );
  const again: string[] = [];
  const givenUp: Setback[] = [];
  const remarks = new Set<string>();
  for (const { messageId, sentAt, outcome } of answers) {
    if (mayPass(outcome) && run.clock.now() - sentAt < VOLUME_QUEUE.patience * SECOND) again.push(messageId);
    else givenUp.push(...outcome.setbacks);
    for (const warning of outcome.report.warnings) remarks.add(warning);
    for (const { subject, message } of outcome.report.failures) remarks.add(`${subject}: ${message}`);
  }
  for (const remark of remarks) run.log.warn(remark);
  publishSetbacks(run, givenUp);
  return again;
}
