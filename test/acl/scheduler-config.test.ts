import { beforeEach, expect, it } from 'vitest';
import { api, attempt, expectQuiet, proxy, sync, useCluster } from './cluster.ts';

useCluster('nomad');

const ROUTE = 'operator/scheduler/configuration';
const stored = async () => (await api('GET', ROUTE)).SchedulerConfig;
const byHand = async (settings: object) => api('PUT', ROUTE, { ...(await stored()), ...settings });
const isWrite = ({ method, path }) => method === 'PUT' && path.includes(ROUTE);

beforeEach(() =>
  api('PUT', ROUTE, {
    SchedulerAlgorithm: 'binpack',
    MemoryOversubscriptionEnabled: true,
    PreemptionConfig: { SystemSchedulerEnabled: true, BatchSchedulerEnabled: true },
  }),
);

it('A1: keeps the settings that are not declared, and puts back one that is', async () => {
  const keys = {
    schedulerConfig: { schedulerAlgorithm: 'spread', preemptionConfig: { serviceSchedulerEnabled: true } },
  };
  await sync(keys);
  expect(await stored()).toMatchObject({
    SchedulerAlgorithm: 'spread',
    MemoryOversubscriptionEnabled: true,
    PreemptionConfig: {
      SystemSchedulerEnabled: true,
      BatchSchedulerEnabled: true,
      ServiceSchedulerEnabled: true,
    },
  });
  await expectQuiet(keys);

  await byHand({ MemoryOversubscriptionEnabled: false });
  expect((await expectQuiet(keys)).warnings).toEqual([]);
  await byHand({ SchedulerAlgorithm: 'binpack' });
  expect((await sync(keys)).changes[0].fields).toEqual([
    { field: 'schedulerAlgorithm', before: 'binpack', after: 'spread' },
  ]);
});

it('takes false as a value, in any spelling', async () => {
  const keys = {
    scheduler_config: {
      memory_oversubscription_enabled: 'no',
      preemption_config: { system_scheduler_enabled: false },
    },
  };
  await sync(keys);
  expect(await stored()).toMatchObject({
    MemoryOversubscriptionEnabled: false,
    PreemptionConfig: { SystemSchedulerEnabled: false, BatchSchedulerEnabled: true },
  });
  await expectQuiet(keys);
});

const limit = (nodeLimitForFeasibilityChecks: number) => ({
  schedulerConfig: { nodeLimitForFeasibilityChecks },
});

it('sends a setting that this Nomad does not know once, and then warns of it', async () => {
  expect((await attempt(limit(50))).failures).toMatchObject([{ code: 'unsupported' }]);
  expect((await expectQuiet(limit(50))).warnings).toEqual([expect.stringContaining('does not keep')]);
});

it('takes 0 as a value, on a later Nomad that has such a setting (modelled)', async () => {
  let NodeLimitForFeasibilityChecks = 50;
  proxy.onCall = async (call) => {
    if (isWrite(call)) ({ NodeLimitForFeasibilityChecks } = JSON.parse(call.body));
    if (isWrite(call) || !call.path.includes(ROUTE)) return 'pass';
    return { status: 200, body: { SchedulerConfig: { ...(await stored()), NodeLimitForFeasibilityChecks } } };
  };
  const { changes } = await sync(limit(0));
  expect(changes[0].fields[0]).toEqual({ field: 'nodeLimitForFeasibilityChecks', before: 50, after: 0 });
  expect(NodeLimitForFeasibilityChecks).toBe(0);
  expect(await sync(limit(0))).toMatchObject({ changes: [], warnings: [] });
});

it('keeps a setting that someone changes between its read and its write', async () => {
  let races = 0;
  proxy.onCall = async (call) => {
    if (isWrite(call) && races++ === 0) await byHand({ PauseEvalBroker: true });
    return 'pass';
  };
  await sync({ schedulerConfig: { schedulerAlgorithm: 'spread' } });
  expect(await stored()).toMatchObject({ SchedulerAlgorithm: 'spread', PauseEvalBroker: true });
});

it('A3: is left once it is no longer declared, and has one owner', async () => {
  await sync({ schedulerConfig: { schedulerAlgorithm: 'spread' } });
  const { failures } = await attempt(
    { schedulerConfig: { schedulerAlgorithm: 'binpack' } },
    { name: 'other' },
  );
  expect(failures).toMatchObject([
    { cluster: 'apps', message: expect.stringContaining('belongs to prod/apps') },
  ]);
  expect((await expectQuiet({}, { prune: true })).outcomes).toEqual(['left delete scheduler config default']);
  expect((await stored()).SchedulerAlgorithm).toBe('spread');
});
