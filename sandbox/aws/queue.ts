import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { AwsFault, validate } from './fault.ts';
import type { LambdaFunction } from './lambda-function.ts';

/** A queue and its event source mapping. */
export interface QueueOptions {
  /** In seconds. As on AWS, it must be no less than the function's timeout. */
  readonly visibilityTimeout: number;
  readonly maxReceiveCount: number;
  /** Without it, a reply's `batchItemFailures` is ignored. */
  readonly reportBatchItemFailures: boolean;
  readonly maxConcurrency: number;
  /** @default 10 */
  readonly batchSize?: number;
  /** Makes the visibility timeout pass this many times faster, though never while the function has the message. */
  readonly speed?: number;
}

export interface Message {
  readonly messageId: string;
  readonly body: string;
  readonly sentAt: number;
  receiveCount: number;
  visibleAt: number;
  /** The function has it now. */
  isDelivered: boolean;
}

const POLL_MS = 20;
const BatchReply = z.object({ batchItemFailures: z.array(z.object({ itemIdentifier: z.string() })) });

const ChangeVisibility = z.object({
  ReceiptHandle: z.string(),
  VisibilityTimeout: z.int().min(0).max(43_200),
});

const receiptHandleOf = ({ messageId, receiveCount }: Message): string => `${messageId}/${receiveCount}`;

/** An SQS queue that Lambda polls. A message that the function fails on comes again, and at last is a dead letter. */
export class Queue {
  readonly arn: string;
  /** Those not yet deleted, whether visible or not. */
  readonly messages = new Set<Message>();
  readonly deadLetters: Message[] = [];
  readonly #consumer: Pick<LambdaFunction, 'run'>;
  readonly #options: QueueOptions;
  readonly #pollers: Promise<void>[];
  #stopped = false;

  constructor(arn: string, consumer: Pick<LambdaFunction, 'run'>, options: QueueOptions) {
    this.arn = arn;
    this.#consumer = consumer;
    this.#options = options;
    this.#pollers = Array.from({ length: options.maxConcurrency }, () => this.#poll());
  }

  send(event: unknown): void {
    const body = JSON.stringify(event);
    this.messages.add({
      messageId: randomUUID(),
      body,
      sentAt: Date.now(),
      receiveCount: 0,
      visibleAt: 0,
      isDelivered: false,
    });
  }

  changeMessageVisibility(input: unknown): object {
    const { ReceiptHandle, VisibilityTimeout } = validate(ChangeVisibility, input);
    const message = [...this.messages].find((one) => receiptHandleOf(one) === ReceiptHandle);
    if (!message) throw new AwsFault('ReceiptHandleIsInvalid', 'The message is gone, or was received again.');
    this.#hide(message, VisibilityTimeout);
    return {};
  }

  /** Returns once the function has answered the batches that it has. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all(this.#pollers);
  }

  async #poll(): Promise<void> {
    while (!this.#stopped) {
      const batch = this.#receive();
      await (batch.length > 0 ? this.#deliver(batch) : sleep(POLL_MS));
    }
  }

  #receive(): Message[] {
    const { batchSize = 10, maxReceiveCount, visibilityTimeout } = this.#options;
    const batch: Message[] = [];
    for (const message of this.messages) {
      if (message.isDelivered || message.visibleAt > Date.now() || batch.length === batchSize) continue;
      if (message.receiveCount === maxReceiveCount) {
        this.messages.delete(message);
        this.deadLetters.push(message);
      } else {
        message.receiveCount++;
        message.isDelivered = true;
        this.#hide(message, visibilityTimeout);
        batch.push(message);
      }
    }
    return batch;
  }

  #hide(message: Message, seconds: number): void {
    message.visibleAt = Date.now() + (seconds * 1000) / (this.#options.speed ?? 1);
  }

  async #deliver(batch: readonly Message[]): Promise<void> {
    const Records = batch.map((message) => ({
      messageId: message.messageId,
      receiptHandle: receiptHandleOf(message),
      body: message.body,
      eventSource: 'aws:sqs',
      eventSourceARN: this.arn,
      attributes: {
        SentTimestamp: String(message.sentAt),
        ApproximateReceiveCount: String(message.receiveCount),
      },
    }));
    const { result, error } = await this.#consumer.run({ Records });
    const reply = this.#options.reportBatchItemFailures ? BatchReply.safeParse(result).data : undefined;
    const failed = new Set(reply?.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
    for (const message of batch) {
      message.isDelivered = false;
      if (!error && !failed.has(message.messageId)) this.messages.delete(message);
    }
  }
}
