import * as z from 'zod';
import { ANY, type Source } from '../../access/intentions.ts';
import { essenceOf, type Entry, type Home } from './entry-form.ts';

/** The one kind of config entry that Steward reads: `service-intentions`. */

export const INTENTIONS = 'service-intentions/';
export const WILDCARD_INTENTIONS = INTENTIONS + ANY;

export const isIntentions = (name: string): boolean => name.startsWith(INTENTIONS);

const action = z.enum(['allow', 'deny'], 'must be allow or deny.');
const place = z.string().optional();

const source = z
  .object(
    {
      name: z.string('must be the name of a service, or "*".'),
      namespace: place,
      partition: place,
      peer: place,
      samenessGroup: place,
      action: action.optional(),
      permissions: z.array(z.looseObject({ action })).optional(),
    },
    'must be keys and values, as in { name: web, action: allow }.',
  )
  .refine((one) => !one.action !== !one.permissions, 'needs `action` or `permissions`, and not both.');

export const intentions = z.object({
  sources: z.array(source, 'needs a source. To have none, remove the entry.'),
});

export const sourcesOf = (entry: Entry | undefined, home?: Home): Source[] =>
  entry?.sources ? intentions.parse(essenceOf(entry, home)).sources : [];
