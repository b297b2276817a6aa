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

/** A name that nothing has. Whoever may read it has a rule for all names. */
export const UNUSED_NAME = '0-steward-checks-its-rights';
