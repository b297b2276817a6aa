// The key `access`: who may ask for a short token, and what it may do.

import * as z from 'zod';
import { DAY, MINUTE } from '../core/clock.ts';
import { awsRole } from '../values/aws-roles.ts';
import { duration } from '../values/durations.ts';
import { aka } from '../values/hints.ts';
import { matching, text } from '../values/text.ts';
import { checkConsulRights, checkNomadRights, consulRights, nomadRights } from './tokens.ts';

/** Neither product's servers take a shorter or a longer one, unless they are set to. */
export const TTL_RANGE = { least: MINUTE, most: DAY };

/** Short enough to leave a token's name room for the longest identity. */
const accessName = matching(
  /^[A-Za-z0-9][\w.-]{0,31}$/,
  'up to 32 letters, digits, - _ and ., starting with a letter or digit',
);

const terms = {
  awsRoles: aka(z.array(awsRole).min(1, 'is empty. Name a role, or remove the entry.'), 'awsRole').describe(
    "The ARNs of the IAM roles that may ask. A `*` may stand only for the id in Identity Center's `AWSReservedSSO_NAME_*`.",
  ),
  maxTtl: duration
    .refine((ms) => ms >= TTL_RANGE.least && ms <= TTL_RANGE.most, 'must be from 1m to 24h.')
    .prefault('1h')
    .describe('The longest that a token lasts, from `1m` to `24h`.'),
  owner: text.optional().describe('Who answers for the entry, as a note for reviewers.'),
};

const nomadEntry = z.strictObject({ ...terms, ...nomadRights }).superRefine(checkNomadRights);
const consulEntry = z.strictObject({ ...terms, ...consulRights }).superRefine(checkConsulRights);

export const nomadAccess = z
  .record(accessName, nomadEntry)
  .optional()
  .describe(
    'Short tokens that IAM roles may get with `steward login`, each by a name of up to 32 letters, digits, `-`, `_` and `.`.',
  );
export const consulAccess = z
  .record(accessName, consulEntry)
  .optional()
  .describe(
    'Short tokens that IAM roles may get with `steward login`, each by a name of up to 32 letters, digits, `-`, `_` and `.`.',
  );
