import * as z from 'zod';

function parseBody(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

const queuedEvent = z
  .object({
    messageId: z.string(),
    body: z.string(),
    attributes: z.object({ SentTimestamp: z.coerce.number() }),
  })
  .transform(({ messageId, body, attributes }) => ({
    messageId,
    event: parseBody(body),
    sentAt: attributes.SentTimestamp,
  }));

export type QueuedEvent = z.output<typeof queuedEvent>;

export const queueBatch = z.object({ Records: z.array(queuedEvent) });
