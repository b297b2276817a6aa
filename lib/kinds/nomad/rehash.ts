import * as z from 'zod';
import { isPlainObject } from '../../core/empty.ts';
import * as wire from '../wire.ts';

/**
 * Nomad hashes the values of a namespace or node pool with nothing between them, and other regions copy one only if
 * its hash differs. A driver that moves from the enabled list to the disabled one may leave the hash as it was. Such a
 * write gets one more key in its `meta`, which no plan shows.
 */
const KEY = 'nomad-steward';

const metaOf = ({ Meta }: Record<string, unknown>): Record<string, unknown> =>
  isPlainObject(Meta) ? Meta : {};

function textIn(value: unknown): string {
  if (typeof value === 'string') return value;
  return typeof value === 'object' && value !== null ? Object.values(value).map(textIn).join('') : '';
}

/** Whatever order Nomad hashes the values in, two objects with one hash have the same characters. */
const charactersOf = (object: Record<string, unknown>): string =>
  textIn([object, Object.keys(metaOf(object))])
    .split('')
    .toSorted()
    .join('');

/** What to send in place of `next`, so that its hash differs from that of `stored`. */
export function rehashed(stored: Record<string, unknown> | undefined, next: Record<string, unknown>): object {
  if (!stored || charactersOf(stored) !== charactersOf(next)) return next;
  return { ...next, Meta: { ...metaOf(next), [KEY]: 'replicate' } };
}

export const meta = wire.field(
  z
    .record(z.string(), z.string())
    .transform((all) => Object.fromEntries(Object.entries(all).filter(([key]) => key !== KEY))),
);
