// What is kept of an applied change, in the log and in events.

import { MAX_LIST_BYTES, recordedChange, type RecordedChange } from '../../events/outgoing.ts';
import { inBatches, jsonBytes } from '../core/json-size.ts';
import { withoutTokenShapes } from '../values/token-shape.ts';
import type { Change, FieldChange } from './plan.ts';

const LONGEST_VALUE = 2000;
const LONGEST_GAIN = 500;
const GAINS_KEPT = 5;
/** The unchanged text that is kept on each side of an edit. */
const CONTEXT = 80;
const CUT = '...';

const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value ?? ''));

function excerpt(text: string, start: number, end: number): string {
  // A cut may fall inside a character.
  const kept = text.slice(start, end).replaceAll(/\p{Surrogate}/gu, '');
  return `${start > 0 ? CUT : ''}${kept}${end < text.length ? CUT : ''}`;
}

/** Long values are cut to where they differ, since the starts of two policies are mostly alike. */
function shortened(field: FieldChange): FieldChange {
  const gains = field.gains?.slice(0, GAINS_KEPT).map((gain) => excerpt(gain, 0, LONGEST_GAIN));
  const [was, is] = [textOf(field.before), textOf(field.after)];
  if (Math.max(was.length, is.length) <= LONGEST_VALUE) return { ...field, gains };

  const shorter = Math.min(was.length, is.length);
  let [head, tail] = [0, 0];
  while (head < shorter && was[head] === is[head]) head++;
  while (head + tail < shorter && was.at(-1 - tail) === is.at(-1 - tail)) tail++;
  const start = Math.max(0, head - CONTEXT);
  const cut = (value: unknown, text: string): string | undefined =>
    value === undefined
      ? value
      : excerpt(text, start, Math.min(start + LONGEST_VALUE, text.length - tail + CONTEXT));
  return { ...field, before: cut(field.before, was), after: cut(field.after, is), gains };
}

/** Of a change too large for an event, the fields that widen access are the last to go. */
function fitted(change: RecordedChange): RecordedChange {
  if (jsonBytes(change) < MAX_LIST_BYTES) return change;
  const record: RecordedChange = { ...change, fields: [], truncated: true };
  let room = MAX_LIST_BYTES - jsonBytes(record);
  const wideningFirst = change.fields.toSorted((a, b) => Number(!a.widens) - Number(!b.widens));
  for (const field of wideningFirst.map(shortened)) {
    const bare = { field: field.field, widens: field.widens };
    const kept = [field, bare].find((one) => jsonBytes(one) + 1 < room);
    if (!kept) break;
    record.fields.push(kept);
    room -= jsonBytes(kept) + 1;
  }
  return record;
}

/** In JSON a secret is a mask. What someone wrote by hand may hold a token too, and a log is kept for long. */
function recordOf({ kind, name, action, fields }: Change): RecordedChange {
  const masked: unknown = JSON.parse(
    JSON.stringify(fields, (_, value: unknown) =>
      typeof value === 'string' ? withoutTokenShapes(value) : value,
    ),
  );
  const widens = fields.some((field) => field.widens);
  return fitted(recordedChange.parse({ kind, name, action, widens, fields: masked }));
}

/** The changes as lists, each of which fits in one event. */
export const historyOf = (changes: readonly Change[]): RecordedChange[][] =>
  inBatches(changes.map(recordOf), MAX_LIST_BYTES);
