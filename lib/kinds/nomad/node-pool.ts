import * as z from 'zod';
import { duration, formatDuration, parseDuration } from '../../values/durations.ts';
import { aka, from, hinted } from '../../values/hints.ts';
import { matching } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import { onlyDeclared } from '../partial.ts';
import type { Edit } from '../widening.ts';
import * as wire from '../wire.ts';
import { keepingOtherFields } from './endpoints.ts';
import { adaptNodePool } from './files.ts';
import { description, strings } from './keys.ts';
import { meta } from './rehash.ts';

const DEFAULT_TTL = '24h';
/** As the Terraform provider spells a switch that may also be unset. */
const SWITCH = new Map<unknown, boolean>(Object.entries({ enabled: true, disabled: false }));

const isBuiltIn = (pool: string): boolean => pool === 'default' || pool === 'all';

const name = matching(/^[\w-]{1,128}$/, 'up to 128 letters, digits, - and _').refine(
  (pool) => !isBuiltIn(pool),
  'is built into Nomad, and cannot be changed. Remove it.',
);

const schedulerConfig = z.strictObject({
  schedulerAlgorithm: z
    .enum(['binpack', 'spread'])
    .optional()
    .describe("Whether to fill this pool's nodes one by one, or to spread allocations over them."),
  memoryOversubscriptionEnabled: hinted(z.boolean().optional(), {
    aliases: ['memoryOversubscription'],
    respell: (value) => SWITCH.get(value) ?? value,
  }).describe('Lets tasks in this pool use memory up to their `memory_max`.'),
});

const nodePool = z.strictObject({
  from: from(adaptNodePool).describe(
    'A file that `nomad node pool apply` takes, in HCL or JSON. Keys beside it win.',
  ),
  description,
  meta: strings.describe('Your own keys and values.'),
  nodeIdentityTtl: duration
    .refine((ms) => ms > 0, 'must be more than 0.')
    .transform(formatDuration)
    .optional()
    .describe(
      "How long its nodes' identities last. Unless declared it stays as it is, at first 24h. Needs Nomad 1.11.",
    ),
  schedulerConfig: aka(schedulerConfig.optional(), 'schedulerConfiguration').describe(
    "Nomad Enterprise only. Replaces the cluster's settings for this pool. A setting that is not declared stays as it is.",
  ),
});

const fields = wire.struct({
  description: wire.text(),
  meta: meta(),
  nodeIdentityTtl: wire.duration('NodeIdentityTTL'),
  schedulerConfig: wire.nested(
    wire.struct({
      schedulerAlgorithm: wire.text(),
      memoryOversubscriptionEnabled: wire.boolean(),
    }),
    'SchedulerConfiguration',
  ),
});

const lengthOf = (ttl: unknown): number => parseDuration(String(ttl)) ?? 0;

const lengthensIdentities = ({ field, before, after }: Edit, isNew: boolean): string | undefined =>
  !isNew && field === 'nodeIdentityTtl' && lengthOf(after) > lengthOf(before)
    ? "its nodes' identities last longer"
    : undefined;

export const nodePools = defineKind(
  z
    .record(name, nodePool)
    .default({})
    .describe(
      'Node pools, each by a name of up to 128 letters, digits, `-` and `_`. `default` and `all` cannot be declared.',
    ),
  {
    name: 'node pool',
    // It holds nodes and jobs.
    category: 'permanent',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: false,
    collection: keepingOtherFields('/v1/node/pool', '/v1/node/pools', fields),
    links: [],
    isBuiltIn,
    // Nomad makes an empty pool as soon as a client names it.
    initial: () => nodePool.parse({ nodeIdentityTtl: DEFAULT_TTL }),
    imported: (spec) =>
      spec.nodeIdentityTtl === DEFAULT_TTL ? { ...spec, nodeIdentityTtl: undefined } : spec,
    widens: lengthensIdentities,
    // An older Nomad drops a setting that it does not know.
    hidesFields: true,
    since: { nodeIdentityTtl: '1.11' },
    deleteCommand: (pool) => `nomad node pool delete ${pool}`,
    isUsedBy: (job, pool) => job.nodePool === pool.name,
    comparable(spec, declared) {
      // A pool that does not set this follows the cluster, which is not the same as off.
      const { memoryOversubscriptionEnabled = 'as the cluster', ...others } = spec.schedulerConfig ?? {};
      const speltOut = {
        nodeIdentityTtl: DEFAULT_TTL,
        ...spec,
        schedulerConfig: { ...others, memoryOversubscriptionEnabled },
      };
      return onlyDeclared(fields.table, speltOut, declared);
    },
  },
);
