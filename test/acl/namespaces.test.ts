import { expect, it } from 'vitest';
import { importAcl } from '../../lib/sync/import.ts';
import { hasNomad111 } from '../support/nomad-version.ts';
import { startRun } from '../support/steward.ts';
import {
  api,
  attempt,
  aws,
  expectQuiet,
  manifestWith,
  objectWrites,
  plan,
  proxy,
  sync,
  useCluster,
} from './cluster.ts';

useCluster('nomad');

const withCapabilities = (capabilities?: object) => ({ namespaces: { pay: { capabilities } } });
const capabilities = async () => (await api('GET', 'namespace/pay')).Capabilities;

it('A1: keeps the capabilities that are declared, leaves the others, and clears one that is declared empty', async () => {
  await api('POST', 'namespace/pay', { Name: 'pay', Capabilities: { EnabledTaskDrivers: ['docker'] } });
  const keys = withCapabilities({ disabled_task_drivers: 'raw_exec' });
  await sync(keys, { adopt: true });
  expect(await capabilities()).toMatchObject({
    EnabledTaskDrivers: ['docker'],
    DisabledTaskDrivers: ['raw_exec'],
  });
  await expectQuiet(keys);
  await expectQuiet(withCapabilities());

  const run = startRun(manifestWith({}), { aws });
  const { namespaces } = await importAcl(run, run.manifest.clusters[0]);
  expect(namespaces).toEqual({
    pay: { capabilities: { enabledTaskDrivers: ['docker'], disabledTaskDrivers: ['raw_exec'] } },
  });

  // Nomad gives these two states one hash.
  const moved = withCapabilities({ enabledTaskDrivers: [], disabledTaskDrivers: ['docker', 'raw_exec'] });
  await sync(moved);
  expect((await capabilities()).EnabledTaskDrivers ?? []).toEqual([]);
  await expectQuiet(moved);
});

it('says what needs Nomad Enterprise, and makes none of it', async () => {
  const { failures } = await attempt({
    namespaces: {
      a: { quota: 'small' },
      b: { nodePoolConfig: { default: 'storage' } },
      v: { vaultConfig: { default: 'pci' } },
    },
    nodePools: { c: { schedulerConfig: { schedulerAlgorithm: 'spread' } } },
  });
  expect(failures.map(({ message }) => message)).toEqual(
    Array(4).fill(expect.stringContaining('need Nomad Enterprise')),
  );
  expect((await api('GET', 'namespaces')).map(({ Name }) => Name)).not.toContain('a');
});

it('blocks quotas and Sentinel policies with a remedy, syncs the rest, and asks for neither unless declared', async () => {
  const { outcomes, failures } = await attempt({
    namespaces: { plain: {} },
    quotas: { small: {} },
    sentinelPolicies: {
      strict: { scope: 'submit-job', enforcementLevel: 'advisory', policy: 'main = true' },
    },
  });
  expect(outcomes.toSorted()).toEqual([
    'applied create namespace plain',
    'blocked create quota small',
    'blocked create sentinel policy strict',
  ]);
  expect(failures[0].message).toBe('This server has no support for it. It needs Nomad Enterprise.');
  await expectQuiet({ namespaces: { plain: {} } }, { prune: true });
  expect(proxy.calls.filter(({ path }) => /quota|sentinel/.test(path))).toEqual([]);
});

it.runIf(hasNomad111)("keeps a pool's TTL that was set by hand, until it is declared", async () => {
  const ttl = async () => (await api('GET', 'node/pool/gpu')).NodeIdentityTTL;
  const withTtl = (nodeIdentityTtl?: string) => ({
    nodePools: { gpu: { description: 'Ours', nodeIdentityTtl } },
  });
  await api('POST', 'node/pool/gpu', { Name: 'gpu', NodeIdentityTTL: '1h' });
  expect((await plan(withTtl('2h'))).changes[0].blocked).toMatch(/Someone else has set nodeIdentityTtl/);
  await sync(withTtl());
  expect(await ttl()).toBe(3600e9);
  expect((await sync(withTtl('2d'))).changes[0].fields).toMatchObject([{ after: '48h', widens: true }]);
  expect(await ttl()).toBe(48 * 3600e9);
  await expectQuiet(withTtl('2d'));
});

it.runIf(hasNomad111)(
  'waits for a write to reach its own region, and does not take the old pool for a dropped setting (modelled)',
  async () => {
    await sync({ nodePools: { far: {} } });
    const body = await api('GET', 'node/pool/far');
    let staleReads = 0;
    proxy.onCall = ({ method, path }) => {
      if (path !== '/v1/node/pool/far') return 'pass';
      if (method === 'POST') staleReads = 3;
      return method === 'GET' && staleReads-- > 0 ? { status: 200, body } : 'pass';
    };
    await sync({ nodePools: { far: { nodeIdentityTtl: '1h' } } });
    expect(staleReads).toBeLessThan(0);
  },
);

it('sends Nomad Enterprise its fields, with off apart from unset (modelled)', async () => {
  const indexes = { CreateIndex: 1, ModifyIndex: 1 };
  const stored = {
    '/v1/namespace/e': {
      Name: 'e',
      Quota: 'big',
      NodePoolConfiguration: { Default: 'x', Allowed: ['y'] },
      ...indexes,
    },
    '/v1/node/pool/e': { Name: 'e', SchedulerConfiguration: { SchedulerAlgorithm: 'spread' }, ...indexes },
  };
  proxy.onCall = ({ method, path, body }) => {
    const [listed] = /^\/v1\/(namespace|node\/pool)(?=s$)/.exec(path) ?? [];
    if (listed) return { status: 200, body: [stored[`${listed}/e`]] };
    if (method === 'POST' && stored[path]) stored[path] = JSON.parse(body);
    return stored[path] ? { status: 200, body: stored[path] } : 'pass';
  };
  const keys = {
    namespaces: { e: { quota: '', nodePoolConfig: { denied: 'gpu-*' } } },
    nodePools: { e: { schedulerConfig: { memoryOversubscriptionEnabled: false } } },
  };
  await sync(keys, { adopt: true });
  expect(objectWrites()).toHaveLength(2);
  expect(Object.values(stored)).toMatchObject([
    { Quota: '', NodePoolConfiguration: { Default: 'x', Allowed: null, Denied: ['gpu-*'] } },
    { SchedulerConfiguration: { SchedulerAlgorithm: 'spread', MemoryOversubscriptionEnabled: false } },
  ]);
  expect(await plan(keys)).toMatchObject({ changes: [], warnings: [] });
});
