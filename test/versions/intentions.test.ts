import { beforeEach, expect, it } from 'vitest';
import { whoCan } from '../../lib/who-can/who-can.ts';
import {
  api,
  attempt,
  aws,
  expectQuiet,
  imported,
  manifestWith,
  plan,
  proxy,
  putSecret,
  sync,
  useCluster,
  writes,
} from '../acl/cluster.ts';
import { startLaterConsul } from '../support/later-consul/start.ts';
import { startRun } from '../support/steward.ts';

// Modelled, not run: see test/support/later-consul.
useCluster('consul', () => startLaterConsul({ enterprise: true }));
beforeEach(async () => {
  for (const entry of ['service-intentions/db', 'service-intentions/*', 'service-defaults/db'])
    await api('DELETE', `config/${entry}`);
});

const allow = (name: string) => ({ name, action: 'allow' });
const deny = (name: string) => ({ name, action: 'deny' });
const declare = (byService: Record<string, object[]>, others = {}) => ({
  configEntries: {
    ...Object.fromEntries(
      Object.entries(byService).map(([name, sources]) => [`service-intentions/${name}`, { sources }]),
    ),
    ...others,
  },
});
const gainsOf = ({ changes }) => changes.flatMap(({ fields }) => fields.flatMap(({ gains = [] }) => gains));
const reading = {
  name: 'web',
  permissions: [{ action: 'allow', http: { pathPrefix: '/', methods: ['get'] } }],
};
const HTTP = { 'service-defaults/db': { protocol: 'http' } };

it('R1, X2: intentions are a set, are marked by what is true, and end when they leave the manifest', async () => {
  const first = await sync(declare({ db: [deny('*'), reading, allow('api')] }, HTTP));
  expect(gainsOf(first)).toEqual(['web may make some requests to db', 'api may call db']);
  await expectQuiet(declare({ db: [allow('api'), reading, deny('*')] }, HTTP));

  // The default is to deny, so a lost deny lets nobody in until the entry `*` allows someone.
  const unguarded = { db: [allow('api'), reading] };
  expect(gainsOf(await plan(declare(unguarded, HTTP)))).toEqual([]);
  await sync(declare({ db: [deny('*'), allow('api')], '*': [allow('metrics')] }, HTTP));
  const { outcomes, warnings, ...ended } = await sync(declare({ '*': [allow('metrics')] }));
  expect(outcomes.toSorted()).toEqual([
    'applied delete config entry service-intentions/db',
    'left delete config entry service-defaults/db',
  ]);
  expect([gainsOf(ended), warnings]).toEqual([
    ['metrics may call db'],
    ['apps: api will no longer be able to call db.'],
  ]);
  const [left] = (await plan({ prune: false })).changes.filter(({ name }) => name.endsWith('*'));
  expect(left).toMatchObject({ outcome: 'left', grantsAccess: true });
});

it('X2: a lost deny is marked where the default is to allow', async () => {
  await sync(declare({ db: [deny('web')] }));
  const self = await api('GET', 'agent/self');
  const body = { ...self, DebugConfig: { ...self.DebugConfig, DefaultIntentionPolicy: 'allow' } };
  proxy.onCall = ({ path }) => (path === '/v1/agent/self' ? { status: 200, body } : 'pass');
  expect(gainsOf(await plan({}))).toEqual(['web may call db']);
});

it('an allow for every service is not written while the deny that limits it fails', async () => {
  proxy.reset();
  proxy.onCall = ({ body }) => (body.includes('"Name":"db"') ? { status: 400, body: 'no' } : 'pass');
  const { outcomes } = await attempt(declare({ '*': [allow('web')], db: [deny('web')] }));
  expect(outcomes.map((one) => one.split(' ')[0])).toEqual(['skipped', 'failed']);
  expect(writes()).toHaveLength(1);
});

it('X1: who-can lists the services that may call one', async () => {
  await sync(declare({ db: [reading, deny('batch')], '*': [allow('*')] }, HTTP));
  const ask = (resource: string) =>
    whoCan(startRun(manifestWith({}), { aws }), 'apps', { verb: 'call', resource });
  expect((await ask('service/db')).grantees).toEqual([
    { kind: 'workload', name: 'web', via: ['service-intentions/db > source web, for some requests'] },
    { kind: 'workload', name: 'every other service but batch', via: ['service-intentions/* > source *'] },
  ]);
  await expect(ask('key/db')).rejects.toMatchObject({ code: 'usage' });
});

it('S1: later kinds are imported with no private key, and what the server fills in is no drift', async () => {
  const PrivateKey = '-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n';
  for (const entry of [
    { Kind: 'mesh', TransparentProxy: { MeshDestinationsOnly: true }, Meta: { Team_Name: 'a' } },
    { Kind: 'ingress-gateway', Name: 'edge', Listeners: [{ Port: 80, Services: [{ Name: 'web' }] }] },
    { Kind: 'inline-certificate', Name: 'edge', Certificate: 'public\n', PrivateKey },
    {
      Kind: 'jwt-provider',
      Name: 'sso',
      JSONWebKeySet: { Remote: { URI: 'https://sso.invalid', CacheDuration: '5m0s' } },
    },
  ])
    await api('PUT', 'config', entry);
  const { keys, logs } = await imported();
  expect(JSON.stringify([keys, logs])).not.toMatch(/hunter2/);
  expect(keys.configEntries['mesh/mesh']).toEqual({
    transparentProxy: { meshDestinationsOnly: true },
    meta: { Team_Name: 'a' },
  });

  const declared = { configEntries: keys.configEntries };
  putSecret('prod/apps/config-entries/inline-certificate/edge', JSON.stringify({ privateKey: PrivateKey }));
  const adopted = await sync(declared);
  expect(adopted.changes.map(({ fields }) => fields.map(({ field }) => field).join())).toEqual(
    Array(4).fill('owner'),
  );
  expect(JSON.stringify(await sync({}, { prune: true }))).not.toMatch(/hunter2/);
  await sync(declared);
  await expectQuiet(declared);
  expect(await api('GET', 'config/inline-certificate/edge')).toMatchObject({ PrivateKey });
});

it("X2: a namespace's defaults are made first, are marked, and keep a policy from being pruned", async () => {
  const withDns = (rules: string) => ({
    namespaces: { pay: { policyDefaults: ['dns'] } },
    policies: { dns: { rules } },
  });
  expect(gainsOf(await sync(withDns('')))).toEqual(['every token of the namespace gains the policy dns']);
  await expectQuiet(withDns(''));
  expect((await imported()).keys.namespaces).toEqual({ pay: { policyDefaults: ['dns'] } });
  expect(gainsOf(await plan(withDns('operator = "read"'))).join()).toMatch(
    /every token of the namespace pay/,
  );
  const { changes } = await plan({});
  expect(changes.find(({ kind }) => kind === 'policy')?.blocked).toMatch(/still used by namespace pay/);
  await sync({ policies: withDns('').policies, disown: ['namespace/pay'] });
  expect((await plan({})).changes[0].blocked).toMatch(/still used by namespace pay/);
  await sync({ namespaces: { pay: {} }, adopt: ['namespace/pay'] });
});
