import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { StewardError } from '../lib/core/errors.ts';
import { inBatches } from '../lib/core/json-size.ts';

/** What an EventBridge rule matches. */
export interface EventPattern {
  readonly source?: string[];
  readonly detailType: string[];
  readonly detail: Record<string, readonly string[]>;
}

/** A rule's pattern holds 2,048 characters in all. */
const MAX_NAME_BYTES = 1800;

/** Splits names into lists, each of which fits in one pattern. */
export const namesByPattern = (names: readonly string[]): string[][] => inBatches(names, MAX_NAME_BYTES);

/** A name or an id in an event. */
export const identifier = z.string().min(1).max(256);

/** EventBridge always sets it, but an event that is written by hand may not. */
export const eventTime = z.iso.datetime({ offset: true }).optional();

/** Tells the kinds of a function's input apart, before one is parsed. */
export const has = (event: unknown, key: string): boolean =>
  typeof event === 'object' && event !== null && key in event;

/** Parses an incoming event. The error names each fault and quotes no value. */
export function parseEvent<T>(schema: z.ZodType<T>, event: unknown): T {
  const parsed = schema.safeParse(event ?? {});
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues
    .slice(0, 10)
    .map(({ path, message }) => `${toDotPath(path) || 'event'}: ${message.slice(0, 200)}`);
  throw new StewardError('invalid-event', `The event is not valid (${faults.join('; ')})`, {
    remedy: 'See docs/reference/events.md for what each function takes.',
  });
}
