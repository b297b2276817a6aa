import * as z from 'zod';
import { SECOND } from '../../core/clock.ts';
import { isPlainObject } from '../../core/empty.ts';
import { StewardError } from '../../core/errors.ts';
import { retry } from '../../core/retry.ts';
import { objectOf, type ClusterObject, type Collection, type KindContext } from '../collection.ts';
import { defineKind } from '../kind.ts';
import * as wire from '../wire.ts';

const ROUTE = '/v1/operator/scheduler/configuration';
/** A region has one, so it needs no name in the manifest. */
const NAME = 'default';
const PATIENCE = 10 * SECOND;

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

const boolean = wire.field(z.boolean());

const fields = wire.struct({
  schedulerAlgorithm: wire.text('SchedulerAlgorithm'),
  memoryOversubscriptionEnabled: boolean('MemoryOversubscriptionEnabled'),
  rejectJobRegistration: boolean('RejectJobRegistration'),
  pauseEvalBroker: boolean('PauseEvalBroker'),
  nodeLimitForFeasibilityChecks: wire.number('NodeLimitForFeasibilityChecks'),
  preemptionConfig: wire.nested(
    'PreemptionConfig',
    wire.struct({
      systemSchedulerEnabled: boolean('SystemSchedulerEnabled'),
      sysBatchSchedulerEnabled: boolean('SysBatchSchedulerEnabled'),
      batchSchedulerEnabled: boolean('BatchSchedulerEnabled'),
      serviceSchedulerEnabled: boolean('ServiceSchedulerEnabled'),
    }),
  ),
});
type Config = wire.SpecOf<typeof fields>;

const reply = z.object({ SchedulerConfig: z.looseObject({ ModifyIndex: z.number() }) });

function onlyDeclared(spec: object, declared: object = {}): object {
  const wanted = new Map(Object.entries(declared));
  const kept = Object.entries(spec).filter(([key]) => wanted.has(key));
  return Object.fromEntries(
    kept.map(([key, value]) => [key, isPlainObject(value) ? onlyDeclared(value, wanted.get(key)) : value]),
  );
}

function overlay(base: unknown, changes: object): object {
  const others = isPlainObject(base) ? base : {};
  const changed = Object.entries(changes).map(([key, value]) => [
    key,
    isPlainObject(value) ? overlay(others[key], value) : value,
  ]);
  return { ...others, ...Object.fromEntries(changed) };
}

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
      body: overlay(current, fields.write(spec)),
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
    list: async (declared) => (declared.length > 0 ? [await read()] : []),
    write: (_name, spec) => retry(timing, PATIENCE, () => update(spec)).then(read),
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
    pruning: 'never',
    comparable: onlyDeclared,
    // An older Nomad drops a setting that it does not know.
    hidesFields: true,
  },
);
