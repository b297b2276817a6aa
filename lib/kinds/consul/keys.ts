import * as z from 'zod';
import { matching } from '../../values/text.ts';

/** The keys that several of Consul's kinds share. */

export const name = matching(/^[\w-]{1,256}$/, 'up to 256 letters, digits, - and _');
export const description = z
  .string()
  .default('')
  .describe('A note for people. Steward adds its mark of ownership at the end.');
export const selector = z
  .string()
  .default('')
  .describe(
    'Which logins the rule applies to, as in `engineers in list.groups`. An empty one matches every login.',
  );

/** Consul answers a path that holds any other character with a bare 400. */
export const isPrintable = (text: string): boolean => /^[\p{L}\p{M}\p{N}\p{P}\p{S} ]*$/u.test(text);
export const NOT_PRINTABLE =
  'holds a tab, a line break or an invisible character. Type it again without that.';

/** A name that nothing has. Whoever may read it has a rule for all names. */
export const UNUSED_NAME = '0-steward-checks-its-rights';
