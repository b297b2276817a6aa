import fc from 'fast-check';
import { expect, it } from 'vitest';
import {
  agent,
  api,
  attempt,
  bind,
  clusterWith,
  expectQuiet,
  jwtMethod,
  namesOf,
  objectsOf,
  plan,
  proxy,
  READ,
  snapshot,
  sync,
  useCluster,
  variables,
  wipe,
  WRITE,
  writes,
} from './cluster.ts';
import { manifests } from './manifests.ts';

useCluster('nomad');

const before = {
  policies: { read: { rules: READ }, old: { rules: READ } },
  roles: { dev: { policies: ['old'] } },
  authMethods: { ci: jwtMethod([bind('web', 'dev')]), gone: { ...jwtMethod([]), default: true } },
};
const after = {
  prune: true,
  policies: { read: { rules: WRITE } },
  roles: { dev: { policies: ['read'] }, ops: { policies: ['read'] } },
  authMethods: { ci: { ...jwtMethod([bind('ops', 'ops')]), default: true } },
};

/** Quicker, for a sync whose calls nobody watches. */
const directly = (keys: object) => ({ ...keys, address: agent.address });

it.each([
  ['is refused', { status: 500, body: 'no' }],
  ['loses its reply', 'lose'],
] as const)('A1, A2: converges on a rerun, whichever write %s', async (_what, verdict) => {
  await sync(after);
  const wanted = await snapshot();
  let failing = 0;
  for (; ; failing++) {
    await wipe();
    await sync(directly(before));
    let seen = 0;
    proxy.onCall = ({ method }) => (method !== 'GET' && seen++ === failing ? verdict : 'pass');
    const { failures } = await attempt(after);
    if (seen <= failing) break;
    expect(failures.length > 0, `write ${failing}`).toBe(verdict !== 'lose');
    await sync(directly(after));
    expect(await snapshot(), `write ${failing}`).toEqual(wanted);
    expect((await plan(directly(after))).changes).toEqual([]);
  }
  expect(failing).toBeGreaterThan(12);
});

it('A3: three syncs at once all succeed, and leave no twin rule', async () => {
  const rules = ['a', 'b', 'c'].map((team) => bind(team, 'dev'));
  const keys = { ...before, authMethods: { ci: jwtMethod(rules) } };
  // No rule is made until all three runs have planned to make them all.
  const { promise: planned, resolve } = withResolvers();
  let asked = 0;
  proxy.onCall = async ({ method, path }) => {
    if (method !== 'POST' || path !== '/v1/acl/binding-rule') return 'pass';
    if (++asked === 9) resolve();
    await planned;
    return 'pass';
  };
  await Promise.all([sync(keys), sync(keys), sync(keys)]);
  expect(await objectsOf('binding-rule')).toHaveLength(3);
  expect(await namesOf('role')).toEqual(['dev']);
  await expectQuiet(keys);
});

function withResolvers() {
  let resolve = () => {};
  const promise = new Promise<void>((done) => (resolve = done));
  return { promise, resolve };
}

it.each([403, 404, 500])('never takes a read that is answered %i for an absent object', async (status) => {
  await sync(after);
  await expectQuiet(after);
  const reads = proxy.calls.map(({ path }) => path).filter((path) => !/_acl\/[^0]/.test(path));
  expect(reads.length).toBeGreaterThan(9);
  for (const read of reads) {
    proxy.reset();
    proxy.onCall = ({ path }) => (path === read ? { status, body: 'not here' } : 'pass');
    const { changes, failures } = await attempt(after);
    expect([changes, failures.length, writes()], read).toEqual([[], 1, []]);
  }
});

it('A2: skips what depends on an object that it cannot read, prunes nothing, and does the rest', async () => {
  await sync(before);
  proxy.onCall = ({ path }) => (path === '/v1/acl/policy/read' ? { status: 500, body: 'no' } : 'pass');
  const { outcomes } = await attempt({ ...after, policies: { ...after.policies, fine: { rules: READ } } });
  expect(outcomes).toContain('applied create policy fine');
  expect(outcomes).toContain('skipped create role ops');
  expect(await namesOf('policy')).toEqual(['fine', 'old', 'read']);
});

it('plans nothing with a client token, to which Nomad shows short lists and no error', async () => {
  await sync(after);
  const rules = 'namespace "*" { policy = "write"\n variables { path "*" { capabilities = ["read"] } } }';
  await api('POST', 'acl/policy/wide', { Name: 'wide', Rules: rules });
  const { SecretID } = await api('POST', 'acl/token', { Type: 'client', Policies: ['wide'] });
  const { changes, failures } = await attempt({ ...after, credential: SecretID });
  expect([changes, failures]).toMatchObject([[], [{ subject: 'apps', code: 'denied' }]]);
});

it('S2: syncs one cluster when another cannot be reached, and names that one', async () => {
  const clusters = {
    down: clusterWith({ ...before, address: 'http://127.0.0.1:1' }),
    apps: clusterWith(before),
  };
  const { events } = await attempt({}, { manifest: { name: 'prod', clusters } });
  expect(events.map(({ type, detail }) => [type, detail.cluster])).toEqual([
    ['ACL Changed', 'apps'],
    ['ACL Sync Failed', 'down'],
  ]);
});

it('S3: reports the writes that its deadline cuts off, and the next run makes them', async () => {
  proxy.onCall = ({ method, path }) =>
    method === 'POST' && path.includes('role') ? new Promise(() => {}) : 'pass';
  const { failures } = await attempt(before, { timeLimit: 6000 });
  expect(failures).toContainEqual(expect.objectContaining({ subject: 'apps: role dev', code: 'deadline' }));
  proxy.reset();
  await sync(before);
  await expectQuiet(before);
});

it('owns more objects than one variable could name, and announces them in events that fit', async () => {
  const names = Array.from({ length: 450 }, (_, index) => `p${index}`.padEnd(128, '-'));
  const keys = { policies: Object.fromEntries(names.map((name) => [name, { rules: READ }])) };
  const { events } = await sync(keys);
  expect(events.flatMap(({ detail }: any) => detail.changes)).toHaveLength(450);
  expect(Math.max(...events.map((event) => JSON.stringify(event).length))).toBeLessThan(25_000);
  // The ledger is written in batches, before the policies and after them.
  expect(writes().length).toBeLessThan(450 + 2 * 100);
  await sync(directly({}), { prune: true });
  expect(await namesOf('policy')).toEqual([]);
});

it('refuses more objects than it could own, before it writes any', async () => {
  const names = Array.from({ length: 6000 }, (_, index) => `p${index}`.padEnd(128, '-'));
  const { failures } = await attempt({
    policies: Object.fromEntries(names.map((name) => [name, { rules: '' }])),
  });
  expect([failures, writes()]).toMatchObject([[{ code: 'too-many' }], []]);
});

async function everything() {
  const { Description, Capabilities } = await api('GET', 'namespace/pay');
  const { ModifyIndex: _index, ...scheduler } = (await api('GET', 'operator/scheduler/configuration'))
    .SchedulerConfig;
  return [
    await snapshot(),
    await variables(),
    Description,
    Capabilities.DisabledTaskDrivers ?? [],
    scheduler,
  ];
}

it('A1, A3: A and then B with prune leaves what B alone does, and an empty plan', async () => {
  const property = fc.asyncProperty(manifests, manifests, async (a, b) => {
    await wipe();
    await sync(directly(b));
    const alone = await everything();
    await wipe();
    await sync(directly(a));
    await sync(directly(b), { prune: true });
    expect(await everything()).toEqual(alone);
    expect(await plan(directly(b), { prune: true })).toMatchObject({ changes: [], failures: [] });
  });
  await fc.assert(property, { seed: 3, numRuns: 20 });
});
