import * as z from 'zod';
import { parseJson } from '../lib/core/parse-json.ts';

const queuedEvent = z
  .object({
    messageId: z.string(),
    body: z.string(),
    attributes: z.object({ SentTimestamp: z.coerce.number() }),
  })
  .transform(({ messageId, body, attributes }) => ({
    messageId,
    event: parseJson(z.unknown(), body) ?? body,
    sentAt: attributes.SentTimestamp,
  }));

export type QueuedEvent = z.output<typeof queuedEvent>;

export const queueBatch = z.object({ Records: z.array(queuedEvent) });
