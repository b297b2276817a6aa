import * as z from 'zod';
import { matching } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import * as wire from '../wire.ts';
import { keepingOtherFields } from './endpoints.ts';
import { description, strings } from './keys.ts';

const isBuiltIn = (pool: string): boolean => pool === 'default' || pool === 'all';

const name = matching(/^[\w-]{1,128}$/, 'up to 128 letters, digits, - and _').refine(
  (pool) => !isBuiltIn(pool),
  'is built into Nomad, and cannot be changed. Remove it.',
);

const nodePool = z.strictObject({ description, meta: strings });

const fields = wire.struct({ description: wire.text('Description'), meta: wire.strings('Meta') });

export const nodePools = defineKind(z.record(name, nodePool).default({}), {
  name: 'node pool',
  fields,
  collection: (context) => keepingOtherFields(context, '/v1/node/pool', '/v1/node/pools', fields),
  links: [],
  isBuiltIn,
  // It holds nodes and jobs.
  pruning: 'never',
});
