import * as z from 'zod';
import { HOUR, SECOND } from '../core/clock.ts';
import { duration } from '../values/durations.ts';
import { secretReference } from '../values/references.ts';
import { texts } from '../values/text.ts';

const drain = z.strictObject({
  // The queue cannot deliver a message often enough to follow a longer drain.
  deadline: duration
    .refine((ms) => ms >= SECOND && ms <= 12 * HOUR, 'must be from 1s to 12h.')
    .prefault('10m'),
  ignoreSystemJobs: z.boolean().default(false),
});

const nodes = z.strictObject({
  drain: drain.prefault({}),
  purge: z.boolean().default(true),
  poolsOutsideEc2: texts,
});

export type NodeSettings = z.output<typeof nodes>;

/** The keys of a Nomad cluster that say how its nodes leave. */
export const nomadNodes = { nodes: nodes.optional(), nodeCredential: secretReference.optional() };
