import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { validate } from './fault.ts';

const PutEvents = z.object({ Entries: z.array(z.unknown()).min(1).max(10) });

const Entry = z.object({
  Source: z.string().regex(/^(?!aws\.)./, 'must not be empty or start with "aws."'),
  DetailType: z.string().min(1),
  Detail: z.string().transform(parseJson).pipe(z.record(z.string(), z.unknown())),
  EventBusName: z.string().optional(),
  Resources: z.array(z.string()).optional(),
});

/** An entry of `PutEvents`, with its `Detail` parsed. */
export type RecordedEvent = z.infer<typeof Entry>;

/** Adds the good entries to `events`. As on AWS, a bad one fails inside a successful reply. */
export function putEvents(events: RecordedEvent[], input: unknown): object {
  const Entries = validate(PutEvents, input).Entries.map((entry) => {
    const { data, error } = Entry.safeParse(entry);
    if (error) return { ErrorCode: 'InvalidArgument', ErrorMessage: z.prettifyError(error) };
    events.push(data);
    return { EventId: randomUUID() };
  });
  return { Entries, FailedEntryCount: Entries.filter(({ ErrorCode }) => ErrorCode).length };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
