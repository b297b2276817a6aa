import * as z from 'zod';
import { parseJson } from '../lib/core/parse-json.ts';

/** Names one delivery of a message. */
export interface Receipt {
  readonly queueArn: string;
  readonly handle: string;
}

const queuedEvent = z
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
    receipt: handle && queueArn ? ({ queueArn, handle } satisfies Receipt) : undefined,
  }));

export type QueuedEvent = z.output<typeof queuedEvent>;

export const queueBatch = z.object({ Records: z.array(queuedEvent) });
