import * as z from 'zod';
import { DAY, HOUR, MINUTE, SECOND } from '../core/clock.ts';
import { refuse } from './text.ts';

const TIME_UNITS = new Map(
  Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1, us: 1e-3, µs: 1e-3, μs: 1e-3, ns: 1e-6 }),
);
const TIME_TERM = /(\d+(?:\.\d*)?|\.\d+) ?(\p{L}+) ?/guy;
/** Go counts a duration in a signed 64-bit number of nanoseconds. */
const LONGEST = 2 ** 63 / 1e6;

/** Nanoseconds in a Go duration, which may also count days. */
export function parseNanoseconds(text: string): number | undefined {
  const written = text.trim();
  // A capital M reads as months to many people.
  if (/M(?!s)/.test(written) && !/MS/.test(written)) return undefined;
  const unsigned = written.toLowerCase().replace(/^[+-]/, '');
  if (unsigned === '0') return 0;
  const terms = [...unsigned.matchAll(TIME_TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== unsigned) return undefined;
  const total = terms.reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (TIME_UNITS.get(unit) ?? NaN),
    0,
  );
  if (Number.isNaN(total) || total >= LONGEST) return undefined;
  return Math.round((written.startsWith('-') ? -total : total) * 1e6) || 0;
}

/** The same, in whole milliseconds. */
export function parseDuration(text: string): number | undefined {
  const ns = parseNanoseconds(text);
  return ns && (Math.round(ns / 1e6) || 0);
}

/** The shortest text that Go reads as this many milliseconds: `1h30m`. */
export function formatDuration(ms: number): string {
  const rest = Math.abs(ms);
  const terms = [
    [Math.floor(rest / HOUR), 'h'],
    [Math.floor((rest % HOUR) / MINUTE), 'm'],
    [(rest % MINUTE) / SECOND, 's'],
  ] as const;
  const text = terms.map(([count, unit]) => (count ? `${count}${unit}` : '')).join('');
  return (ms < 0 ? '-' : '') + (text || '0s');
}

export const NOT_A_DURATION =
  'is not a duration. Write a number and a unit (s, m, h or d), as in 90s, 1h30m or 30d.';

/** In milliseconds. */
export const duration = z
  .string()
  .transform((written, context) => parseDuration(written) ?? refuse(context, NOT_A_DURATION))
  .refine((ms) => ms >= 0, 'must not be negative.')
  .meta({ title: 'duration' });
