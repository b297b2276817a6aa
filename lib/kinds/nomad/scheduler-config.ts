import * as z from 'zod';
import { SECOND } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import { retry } from '../../core/retry.ts';
import { objectOf, type ClusterObject, type Collection, type KindContext } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { onlyDeclared, overlay } from '../partial.ts';
import * as wire from '../wire.ts';

const ROUTE = '/v1/operator/scheduler/configuration';
/** A region has one, so it needs no name in the manifest. */
const NAME = 'default';
const CONFLICT_TIMEOUT = 10 * SECOND;

const setting = z.boolean().optional();

const config = z.strictObject({
  schedulerAlgorithm: z.enum(['binpack', 'spread']).optional(),
  memoryOversubscriptionEnabled: setting,
  rejectJobRegistration: setting,
  pauseEvalBroker: setting,
  nodeLimitForFeasibilityChecks: z.int().min(0, 'must not be negative.').optional(),
  preemptionConfig: z
    .strictObject({
      systemSchedulerEnabled: setting,
      sysBatchSchedulerEnabled: setting,
      batchSchedulerEnabled: setting,
      serviceSchedulerEnabled: setting,
    })
    .optional(),
});

const fields = wire.struct({
  schedulerAlgorithm: wire.text('SchedulerAlgorithm'),
  memoryOversubscriptionEnabled: wire.boolean('MemoryOversubscriptionEnabled'),
  rejectJobRegistration: wire.boolean('RejectJobRegistration'),
  pauseEvalBroker: wire.boolean('PauseEvalBroker'),
  nodeLimitForFeasibilityChecks: wire.number('NodeLimitForFeasibilityChecks'),
  preemptionConfig: wire.nested(
    'PreemptionConfig',
    wire.struct({
      systemSchedulerEnabled: wire.boolean('SystemSchedulerEnabled'),
      sysBatchSchedulerEnabled: wire.boolean('SysBatchSchedulerEnabled'),
      batchSchedulerEnabled: wire.boolean('BatchSchedulerEnabled'),
      serviceSchedulerEnabled: wire.boolean('ServiceSchedulerEnabled'),
    }),
  ),
});
type Config = wire.SpecOf<typeof fields>;

const reply = z.object({ SchedulerConfig: z.looseObject({ ModifyIndex: z.number() }) });

function collection({ client, timing }: KindContext): Collection<Config> {
  const stored = z.object({ SchedulerConfig: objectOf(fields.read) });
  const read = async (): Promise<ClusterObject<Config>> => ({
    ...(await client.get(ROUTE, stored)).SchedulerConfig,
    name: NAME,
  });

  /** Nomad resets each setting that a write leaves out, so all the others are sent back as they are. */
  async function update(spec: Config): Promise<void> {
    const { SchedulerConfig: current } = await client.get(ROUTE, reply);
    const { Updated } = await client.send({
      method: 'PUT',
      path: ROUTE,
      query: { cas: current.ModifyIndex },
      body: overlay(fields.table, current, spec),
      repeatable: true,
      reply: z.object({ Updated: z.boolean() }),
    });
    if (Updated) return;
    throw new StewardError('conflict', 'Someone else keeps changing it', {
      remedy: 'Run again.',
      retry: 'now',
    });
  }

  return {
    list: async (wanted) => (wanted.length > 0 ? [await read()] : []),
    write: (_name, spec) => retry(timing, CONFLICT_TIMEOUT, () => update(spec)).then(read),
    remove: () => Promise.reject(new Error('The scheduler configuration cannot be deleted.')),
  };
}

export const schedulerConfig = defineKind(
  config.transform((declared): Record<string, z.output<typeof config>> => ({ [NAME]: declared })).default({}),
  {
    name: 'scheduler config',
    fields,
    collection,
    links: [],
    isBuiltIn: () => true,
    isImported: false,
    pruning: 'never',
    comparable: (spec, declared) => onlyDeclared(fields.table, spec, declared),
    // An older Nomad drops a setting that it does not know.
    hidesFields: true,
    since: { nodeLimitForFeasibilityChecks: '2.0.1' },
  },
);
