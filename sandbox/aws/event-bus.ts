import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { EventPattern } from '../../events/parse.ts';
import { parseJson } from '../../lib/core/parse-json.ts';
import { validate } from './fault.ts';

const PutEvents = z.object({ Entries: z.array(z.unknown()).min(1).max(10) });

const Entry = z.object({
  Source: z.string().regex(/^(?!aws\.)./, 'must not be empty or start with "aws."'),
  DetailType: z.string().min(1),
  Detail: z
    .string()
    .transform((text) => parseJson(z.unknown(), text))
    .pipe(z.record(z.string(), z.unknown())),
  EventBusName: z.string().optional(),
  Resources: z.array(z.string()).optional(),
  /** In seconds since 1970. */
  Time: z.number().optional(),
});

/** An entry of `PutEvents`, with its `Detail` parsed. */
export type RecordedEvent = z.infer<typeof Entry>;

/** An event as a rule's target gets it. */
export interface BusEvent {
  readonly source: string;
  readonly 'detail-type': string;
  readonly time?: string;
  readonly detail: Readonly<Record<string, unknown>>;
}

/** Steward's rules have only exact values. */
export const matches = ({ source, detailType, detail }: EventPattern, event: BusEvent): boolean =>
  (source?.includes(event.source) ?? true) &&
  detailType.includes(event['detail-type']) &&
  Object.entries(detail).every(([key, values]) => values.some((value) => value === event.detail[key]));

/** Gives the good entries to `accept`. As on AWS, a bad one fails inside a successful reply. */
export function putEvents(input: unknown, accept: (event: RecordedEvent) => void): object {
  const Entries = validate(PutEvents, input).Entries.map((entry) => {
    const { data, error } = Entry.safeParse(entry);
    if (error) return { ErrorCode: 'InvalidArgument', ErrorMessage: z.prettifyError(error) };
    accept(data);
    return { EventId: randomUUID() };
  });
  return { Entries, FailedEntryCount: Entries.filter(({ ErrorCode }) => ErrorCode).length };
}
