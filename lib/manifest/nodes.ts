import * as z from 'zod';
import { HOUR, SECOND } from '../core/clock.ts';
import { duration } from '../values/durations.ts';
import { secretReference } from '../values/references.ts';
import { texts } from '../values/text.ts';

const drain = z.strictObject({
  // The queue cannot deliver a message often enough to follow a longer drain.
  deadline: duration
    .refine((ms) => ms >= SECOND && ms <= 12 * HOUR, 'must be from 1s to 12h.')
    .prefault('10m')
    .describe('When Nomad stops whatever has not moved, batch jobs included. From `1s` to `12h`.'),
  ignoreSystemJobs: z
    .boolean()
    .default(false)
    .describe('Leaves system jobs running to the end, and does not wait for them.'),
});

const nodes = z.strictObject({
  drain: drain.prefault({}).describe('How a node is drained before its instance ends.'),
  purge: z.boolean().default(true).describe('Purges a node once its instance has terminated.'),
  poolsOutsideEc2: texts.describe('Node pools whose nodes need no instance id.'),
});

export type NodeSettings = z.output<typeof nodes>;

/** The keys of a Nomad cluster that say how its nodes leave. */
export const nomadNodes = {
  nodes: nodes
    .optional()
    .describe(
      'Turns on the draining and purging of nodes whose instances end. `nodes: {}` takes the defaults, and a bare `nodes:` is off.',
    ),
  nodeCredential: secretReference
    .optional()
    .describe('A narrower token for the function that drains nodes. By default, `credential`.'),
};
