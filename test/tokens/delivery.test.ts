import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { AFTER_GRACE, startEstate, statesIn } from './estate.ts';
import { productOf, type Product } from './products.ts';

let nomad: Product;
beforeAll(async () => {
  nomad = productOf('nomad', await startNomad({ clients: 1 }));
  await nomad.addPolicy('reader');
});
afterAll(() => nomad.agent.stop());

const deliveringTo = (path: string) =>
  startEstate(nomad, { tokens: { ci: { policies: 'reader', deliver: { nomadVariable: { path } } } } });
const itemsOf = async (path: string) => (await nomad.api('GET', `/v1/var/${path}`)).Items;
const isVariableWrite = ({ method, path }) => method === 'PUT' && path.startsWith('/v1/var/');

test("a job's template follows each rotation, and the variable's other items stay", async () => {
  const path = 'nomad/jobs/follower';
  await nomad.api('PUT', `/v1/var/${path}`, { Items: { colour: 'green' } });
  const estate = await deliveringTo(path);
  await estate.deployRotation();
  const Templates = [
    {
      EmbeddedTmpl: `{{ with nomadVar "${path}" }}{{ .token }}{{ end }}`,
      DestPath: 'local/token',
      ChangeMode: 'noop',
    },
  ];
  const task = {
    Name: 'task',
    Driver: 'raw_exec',
    Config: { command: '/bin/sleep', args: ['300'] },
    Templates,
  };
  await nomad.api('POST', '/v1/jobs', {
    Job: { ID: 'follower', TaskGroups: [{ Name: 'group', Tasks: [task] }] },
  });
  async function expectRendered() {
    const [{ ID }] = await nomad.api('GET', '/v1/job/follower/allocations');
    const file = join(nomad.agent.clients[0].dataDir, 'alloc', ID, 'task', 'local', 'token');
    expect(readFileSync(file, 'utf8')).toBe(estate.stored().secret_id);
  }

  await vi.waitFor(expectRendered, { timeout: 60_000, interval: 200 });
  await estate.rotateOnSchedule();
  await vi.waitFor(expectRendered, { timeout: 60_000, interval: 200 });
  expect(await itemsOf(path)).toEqual({ colour: 'green', token: estate.stored().secret_id });
});

test('the old token is not revoked until the new one has been delivered', async () => {
  const estate = await deliveringTo('late');
  await estate.rotate();
  const old = estate.stored();
  estate.toCluster.onCall = (call) => (isVariableWrite(call) ? { status: 500, body: 'broken' } : 'pass');
  expect((await estate.rotate()).failures).toMatchObject([{ subject: 'c/ci' }]);
  expect(await estate.sweep({ ahead: AFTER_GRACE })).toMatchObject({
    revoked: [],
    failures: [{ subject: 'c/ci' }],
  });
  expect(statesIn(await estate.sweep({ dryRun: true }))).toEqual({ 'c/ci': 'undelivered' });
  expect(await itemsOf('late')).toEqual({ token: old.secret_id });

  estate.resetProxies();
  expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toEqual([]);
  expect(await itemsOf('late')).toEqual({ token: estate.stored().secret_id });
  expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toMatchObject([
    { accessorId: old.accessor_id },
  ]);
});

test('an item that someone writes at the same moment is kept', async () => {
  const estate = await deliveringTo('shared');
  let writes = 0;
  estate.toCluster.onCall = async (call) => {
    if (isVariableWrite(call) && writes++ === 0)
      await nomad.api('PUT', '/v1/var/shared', { Items: { theirs: 'x' } });
    return 'pass' as const;
  };
  await estate.rotate();

  expect(await itemsOf('shared')).toEqual({ theirs: 'x', token: estate.stored().secret_id });
});

test('a slow delivery does not overwrite that of a later rotation', async () => {
  const estate = await deliveringTo('raced');
  await estate.rotate();
  let isHeld = false;
  estate.toCluster.onCall = async ({ path }) => {
    if (!path.startsWith('/v1/var/') || isHeld) return 'pass' as const;
    isHeld = true;
    await estate.rotate('ci', { revokeOld: true });
    return 'pass' as const;
  };
  await estate.rotate();

  expect(await itemsOf('raced')).toEqual({ token: estate.stored().secret_id });
});

test('a delivery to a namespace that does not exist is an error', async () => {
  const deliver = { nomadVariable: { path: 'app', namespace: 'paymnets' } };
  const estate = await startEstate(nomad, { tokens: { ci: { policies: 'reader', deliver } } });

  expect((await estate.rotate()).failures[0]?.message).toMatch(/no namespace named "paymnets"/);
  expect(statesIn(await estate.sweep({ dryRun: true }))).toEqual({ 'c/ci': 'undelivered' });
  await nomad.api('POST', '/v1/namespace/paymnets', { Name: 'paymnets' });
  expect((await estate.sweep()).failures).toEqual([]);
  expect(await itemsOf('app?namespace=paymnets')).toEqual({ token: estate.stored().secret_id });
});
