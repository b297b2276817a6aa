import type { SQSBatchResponse } from 'aws-lambda';
import type { StewardEvent } from '../../events/outgoing.ts';
import { parseEvent } from '../../events/parse.ts';
import { queueBatch, type Message, type QueueSettings } from '../../events/sqs.ts';
import { redeliverIn } from '../clients/aws/queue.ts';
import { SECOND } from '../core/clock.ts';
import { messageOf } from '../core/errors.ts';
import { distinct } from '../core/group-by.ts';
import { describeFailure } from '../core/wording.ts';
import type { Run } from '../run/run.ts';
import type { Report } from './result.ts';

/** Without a route to SQS, the batch's other answers must not wait long. */
const SQS_TIMEOUT = 3 * SECOND;

type Summary = Pick<Report, 'warnings' | 'failures'> & { readonly waiting?: readonly string[] };

/** What one try of an event came to. */
export interface Answer<S extends Summary = Summary> {
  readonly message: Message;
  readonly summary: S;
  /** Published only after the last try, since an earlier failure may pass. */
  readonly alarms: readonly StewardEvent[];
  /** Absent if another try could do no more. */
  readonly nextTry?: 'soon' | 'later' | undefined;
}

/** Gives each message one try. It never throws: an error is a failure in that message's answer. */
type Answerer<S extends Summary> = (run: Run, batch: readonly Message[]) => Promise<Answer<S>[]>;

export function raise(run: Run, alarms: readonly StewardEvent[]): void {
  for (const alarm of distinct(alarms)) run.publish(alarm);
}

function logAnswers({ log }: Run, answers: readonly Answer[]): void {
  const summaries = answers.map(({ summary }) => summary);
  const problems = summaries.flatMap(({ warnings, failures }) => [
    ...warnings,
    ...failures.map(describeFailure),
  ]);
  for (const what of new Set(summaries.flatMap(({ waiting = [] }) => waiting))) log.info(what);
  for (const problem of new Set(problems)) log.warn(problem);
}

/** The message waits in the queue and not in the function, of which only two run at a time. */
async function redeliverSoon(run: Run, queue: QueueSettings, answers: readonly Answer[]): Promise<void> {
  const receipts = answers.flatMap(({ message, nextTry }) => (nextTry === 'soon' && message.receipt) || []);
  if (receipts.length === 0 || !queue.quickPause) return;
  const timing = { clock: run.clock, signal: AbortSignal.timeout(SQS_TIMEOUT) };
  await redeliverIn(timing, receipts, queue.quickPause).catch((error: unknown) =>
    run.log.warn(
      `SQS could not bring the next try forward, so it comes only in ${queue.visibilityTimeout} seconds. ${messageOf(error)}`,
    ),
  );
}

/** Answers a batch from SQS, and names the messages to deliver again. */
export async function answerQueue(
  run: Run,
  event: unknown,
  queue: QueueSettings,
  answer: Answerer<Summary>,
): Promise<SQSBatchResponse> {
  const answers = await answer(run, parseEvent(queueBatch, event).Records);
  logAnswers(run, answers);
  const finalAlarms = answers.flatMap(({ alarms, nextTry }) => (nextTry ? [] : alarms));
  raise(run, finalAlarms);
  await redeliverSoon(run, queue, answers);
  const unfinished = answers.filter(({ nextTry }) => nextTry);
  return { batchItemFailures: unfinished.map(({ message }) => ({ itemIdentifier: message.messageId })) };
}

/** An EventBridge event that comes without the queue, as from the console, gets one try. */
export async function answerOnce<S extends Summary>(
  run: Run,
  event: unknown,
  answer: Answerer<S>,
): Promise<S> {
  const [only] = await answer(run, [{ messageId: '', event, sentAt: run.clock.now(), receiveCount: 1 }]);
  if (!only) throw new Error('The event was not answered.');
  raise(run, only.alarms);
  return only.summary;
}
