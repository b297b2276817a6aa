import * as z from 'zod';
import { parseJson } from '../lib/core/parse-json.ts';

/** Times are in seconds. */
export interface QueueSettings {
  /** The pause between two tries of a message. It must exceed the function's timeout. */
  readonly visibilityTimeout: number;
  readonly maxReceiveCount: number;
  /** With this, the function may have a message delivered again sooner. */
  readonly quickPause?: number;
}

export interface Message {
  readonly messageId: string;
  readonly event: unknown;
  readonly sentAt: number;
  readonly receiveCount: number;
  readonly receipt?: Receipt | undefined;
}

/** Names one delivery of a message. */
export type Receipt = Record<'queueArn' | 'handle', string>;

const message = z
  .object({
    messageId: z.string(),
    body: z.string(),
    // A batch that is pasted into the console lacks these.
    receiptHandle: z.string().optional(),
    eventSourceARN: z.string().optional(),
    attributes: z.object({
      SentTimestamp: z.coerce.number(),
      ApproximateReceiveCount: z.coerce.number().default(1),
    }),
  })
  .transform(({ messageId, body, receiptHandle: handle, eventSourceARN: queueArn, attributes }) => ({
    messageId,
    event: parseJson(z.unknown(), body) ?? body,
    sentAt: attributes.SentTimestamp,
    receiveCount: attributes.ApproximateReceiveCount,
    receipt: handle && queueArn ? { queueArn, handle } : undefined,
  }));

export const queueBatch = z.object({ Records: z.array(message) });
