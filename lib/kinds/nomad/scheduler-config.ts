import * as z from 'zod';
import type { HttpClient, HttpReader } from '../../clients/http/client.ts';
import { StewardError } from '../../core/errors.ts';
import { retryConflicts } from '../../core/retry.ts';
import { objectOf, type ClusterObject, type Collection } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { onlyDeclared, overlay } from '../partial.ts';
import * as wire from '../wire.ts';

const ROUTE = '/v1/operator/scheduler/configuration';
/** A region has one, so it needs no name in the manifest. */
const NAME = 'default';

const setting = z.boolean().optional();

const config = z.strictObject({
  schedulerAlgorithm: z
    .enum(['binpack', 'spread'])
    .optional()
    .describe('Whether to fill nodes one by one, or to spread allocations over them.'),
  memoryOversubscriptionEnabled: setting.describe('Lets tasks use memory up to their `memory_max`.'),
  rejectJobRegistration: setting.describe(
    'Refuses to register, dispatch or scale a job without a management token.',
  ),
  pauseEvalBroker: setting.describe('Stops evaluations from reaching the schedulers.'),
  nodeLimitForFeasibilityChecks: z
    .int()
    .min(0, 'must not be negative.')
    .optional()
    .describe(
      'How many feasible nodes the scheduler considers for a job with a spread or an affinity. Needs Nomad 2.0.1.',
    ),
  preemptionConfig: z
    .strictObject({
      systemSchedulerEnabled: setting.describe('System jobs may.'),
      sysBatchSchedulerEnabled: setting.describe('System batch jobs may.'),
      batchSchedulerEnabled: setting.describe('Batch jobs may.'),
      serviceSchedulerEnabled: setting.describe('Service jobs may.'),
    })
    .optional()
    .describe('Which jobs may evict others of lower priority.'),
});

const fields = wire.struct({
  schedulerAlgorithm: wire.text(),
  memoryOversubscriptionEnabled: wire.boolean(),
  rejectJobRegistration: wire.boolean(),
  pauseEvalBroker: wire.boolean(),
  nodeLimitForFeasibilityChecks: wire.number(),
  preemptionConfig: wire.nested(
    wire.struct({
      systemSchedulerEnabled: wire.boolean(),
      sysBatchSchedulerEnabled: wire.boolean(),
      batchSchedulerEnabled: wire.boolean(),
      serviceSchedulerEnabled: wire.boolean(),
    }),
  ),
});
type Config = wire.SpecOf<typeof fields>;

const rawReply = z.object({ SchedulerConfig: z.looseObject({ ModifyIndex: z.number() }) });
const reply = z.object({ SchedulerConfig: objectOf(fields.read) });

async function read(client: HttpReader): Promise<ClusterObject<Config>> {
  return { ...(await client.get(ROUTE, reply)).SchedulerConfig, name: NAME };
}

/** Nomad resets each setting that a write leaves out, so all the others are sent back as they are. */
async function update(client: HttpClient, spec: Config): Promise<ClusterObject<Config>> {
  const { SchedulerConfig: current } = await client.get(ROUTE, rawReply);
  const { Updated } = await client.send({
    method: 'PUT',
    path: ROUTE,
    query: { cas: current.ModifyIndex },
    body: overlay(fields.table, current, spec),
    repeatable: true,
    reply: z.object({ Updated: z.boolean() }),
  });
  if (Updated) return read(client);
  throw new StewardError('conflict', 'Someone else keeps changing it', { remedy: 'Run again.' });
}

const collection: Collection<Config> = {
  list: async (client, wanted) => (wanted.length > 0 ? [await read(client)] : []),
  write: ({ client, timing }, { spec }) => retryConflicts(timing, () => update(client, spec)),
  remove: () => Promise.reject(new Error('The scheduler configuration cannot be deleted.')),
};

const AS_INSTALLED: Config = {
  schedulerAlgorithm: 'binpack',
  memoryOversubscriptionEnabled: false,
  rejectJobRegistration: false,
  pauseEvalBroker: false,
  preemptionConfig: {
    systemSchedulerEnabled: true,
    sysBatchSchedulerEnabled: false,
    batchSchedulerEnabled: false,
    serviceSchedulerEnabled: false,
  },
};

const byName = config.transform((declared): Record<string, typeof declared> => ({ [NAME]: declared }));

export const schedulerConfig = defineKind(
  byName
    .default({})
    .describe("The scheduler of the cluster's region. A setting that is not declared stays as it is."),
  {
    name: 'scheduler config',
    category: 'permanent',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: false,
    collection,
    links: [],
    isImported: false,
    initial: () => AS_INSTALLED,
    comparable: (spec, declared) => onlyDeclared(fields.table, spec, declared),
    // An older Nomad drops a setting that it does not know.
    hidesFields: true,
    since: { nodeLimitForFeasibilityChecks: '2.0.1' },
  },
);
