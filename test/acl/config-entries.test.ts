import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeEach, describe, expect, it } from 'vitest';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { folderWith } from '../support/steward.ts';
import {
  agent,
  api,
  attempt,
  expectQuiet,
  imported,
  plan,
  proxy,
  putSecret,
  sync,
  useCluster,
  writes,
} from './cluster.ts';

useCluster('consul');

const TYPES = [
  'service-router',
  'service-splitter',
  'service-resolver',
  'service-defaults',
  'proxy-defaults',
];
const stored = async () => (await Promise.all(TYPES.map((type) => api('GET', `config/${type}`)))).flat();

beforeEach(async () => {
  for (const { Kind, Name } of await stored()) await api('DELETE', `config/${Kind}/${Name}`);
});

async function tokenWith(Rules: string) {
  const { ID } = await api('PUT', 'acl/policy', { Name: `p${Rules.length}`, Rules });
  return (await api('PUT', 'acl/token', { Policies: [{ ID }] })).SecretID;
}

/** In an order that Consul takes. */
const FILES = {
  'proxy-defaults/global': `
    Kind = "proxy-defaults"
    Name = "global"
    Config {
      local_connect_timeout_ms = 1000
      Mixed_Case = "0750"
      off = false
      none = {}
      nested { some_key = ["a"] }
    }
    MeshGateway { Mode = "local" }`,
  'service-defaults/web': `
    kind = "service-defaults"
    name = "web"
    protocol = "HTTP"
    expose { paths = [{ path = "/health", LocalPathPort = 8080, ListenerPort = 21500 }] }`,
  'service-defaults/admin':
    '{ "Kind": "service-defaults", "Name": "admin", "Protocol": "http", "MeshGateway": {} }',
  'service-resolver/web': `
    kind = "service-resolver"
    name = "web"
    default_subset = "v1"
    connect_timeout = "90s"
    subsets = { "v1" = { filter = "Service.Meta.version == v1" }, "new-one" = { only_passing = true }, "all" = {} }
    failover = { "*" = { datacenters = ["dc2"] } }`,
  'service-splitter/web': `
    Kind = "service-splitter"
    Name = "web"
    Splits = [{ Weight = 66.666, ServiceSubset = "v1" }, { Weight = 33.33, ServiceSubset = "new-one" }, { Weight = 0, ServiceSubset = "all" }]`,
  'service-router/web': `
    Kind = "service-router"
    Name = "web"
    Routes = [{
      Match { HTTP {
        PathPrefix = "/admin"
        Methods = ["get"]
        Header = [{ Name = "X-Debug", Exact = "0" }]
        QueryParam = [{ Name = "x", Present = true }]
      } }
      Destination { Service = "admin", RequestTimeout = "1500ms", NumRetries = 0, RetryOnStatusCodes = [502, 503] }
    }]`,
};

function filesOnDisk() {
  const folder = folderWith(
    Object.fromEntries(Object.entries(FILES).map(([key, text]) => [`${key}.hcl`, text])),
  );
  return Object.keys(FILES).map((key) => [key, { from: join(folder, `${key}.hcl`) }] as const);
}

const settings = async () => (await stored()).map((entry) => ({ ...entry, CreateIndex: 0, ModifyIndex: 0 }));
const http = { protocol: 'http' };
const chain = (...subsets: string[]) => ({
  'service-splitter/web': {
    splits: subsets.map((serviceSubset) => ({ serviceSubset, weight: 100 / subsets.length })),
  },
  'service-resolver/web': { subsets: Object.fromEntries(subsets.map((one) => [one, { onlyPassing: true }])) },
  'service-defaults/web': http,
});

describe('config entries', () => {
  it('that the CLI wrote plan as no change, from their files and from import, and are written alike', async () => {
    const files = filesOnDisk();
    const env = { ...cleanEnvironment(), CONSUL_HTTP_ADDR: agent.address, CONSUL_HTTP_TOKEN: agent.token };
    for (const [, { from }] of files)
      await promisify(execFile)(await findProgram('consul'), ['config', 'write', from], { env });
    const byCli = await settings();

    const { configEntries } = (await imported()).keys;
    expect(configEntries['proxy-defaults/global']).toEqual({
      config: {
        local_connect_timeout_ms: 1000,
        Mixed_Case: '0750',
        off: false,
        none: {},
        nested: { some_key: ['a'] },
      },
      meshGateway: { mode: 'local' },
    });
    for (const declared of [Object.fromEntries(files.toReversed()), configEntries]) {
      const { changes, failures } = await plan({ configEntries: declared });
      expect(failures).toEqual([]);
      expect(changes.map(({ fields }) => fields)).toEqual(
        files.map(() => [{ field: 'owner', after: 'prod/apps' }]),
      );
    }

    for (const declared of [Object.fromEntries(files.toReversed()), configEntries]) {
      for (const { Kind, Name } of await stored()) await api('DELETE', `config/${Kind}/${Name}`);
      await sync({ configEntries: declared });
      expect(await settings()).toEqual(byCli);
      await expectQuiet({ configEntries: declared });
    }
    expect((await sync({})).outcomes.every((one) => one.startsWith('left'))).toBe(true);
    await sync({}, { prune: true });
    expect(await stored()).toEqual([]);
  });

  it('move to other subsets, to a global protocol and back to tcp, each in one run', async () => {
    const { 'service-defaults/web': _own, ...rest } = chain('v2', 'v3');
    for (const configEntries of [
      chain('v1'),
      chain('v1', 'v2'),
      chain('v2', 'v3'),
      { ...rest, 'proxy-defaults/global': { config: http } },
      { ...chain('v3'), 'proxy-defaults/global': {} },
      { 'service-defaults/web': { protocol: 'tcp' }, 'service-resolver/a': { redirect: { service: 'b' } } },
      { 'service-resolver/b': { redirect: { service: 'a' } } },
    ]) {
      await sync({ configEntries }, { prune: true });
      await expectQuiet({ configEntries }, { prune: true });
    }
  });

  it('take a null or an empty list in `config` for no value, since either would crash the server', async () => {
    const configEntries = {
      'proxy-defaults/global': { config: { a: null, b: { c: [], d: [1, null], e: [null] } } },
    };
    await sync({ configEntries });
    expect((await stored())[0].Config).toEqual({ b: { d: [1] } });
    await expectQuiet({ configEntries });
  });

  it('of a kind that this Consul lacks are blocked alone', async () => {
    const intentions = { sources: [{ name: 'web', action: 'allow' }] };
    const { outcomes, failures } = await attempt({
      configEntries: { 'service-intentions/db': intentions, 'service-defaults/db': http },
    });
    expect(outcomes).toEqual([
      'blocked create config entry service-intentions/db',
      'applied create config entry service-defaults/db',
    ]);
    expect(failures[0].message).toMatch(/no support for it. Correct its KIND, or upgrade Consul/);
  });
});

describe('keys', () => {
  const valueOf = async (key: string) =>
    Buffer.from((await api('GET', `kv/${key}`))[0].Value ?? '', 'base64').toString();

  it("D2, S1: arrive byte for byte, follow a secret's new version, and are masked", async () => {
    const update = putSecret('kv/db', '\uFEFF"hunter2" é\r\n');
    const large = 'x'.repeat(512 * 1024);
    const keys = {
      'a b/%2F?#': { value: { secret: 'kv/db' }, flags: 7 },
      empty: { value: '' },
      large: { value: large },
    };
    const first = await sync({ keys });
    expect(await Promise.all(['a%20b/%252F%3F%23', 'empty', 'large'].map(valueOf))).toEqual([
      '\uFEFF"hunter2" é\r\n',
      '',
      large,
    ]);
    await expectQuiet({ keys });
    update('hunter3');
    const second = await sync({ keys });
    expect(second.changes[0].fields[0].gains).toEqual([
      'whoever may read this key gains a value of the secret kv/db',
    ]);
    expect(await valueOf('a%20b/%252F%3F%23')).toBe('hunter3');
    expect(JSON.stringify([first, second, await imported(), await sync({}, { prune: true })])).not.toMatch(
      /hunter/,
    );
  });

  it('are neither written nor deleted while a session holds them', async () => {
    await sync({ keys: { leader: { value: '1' } } });
    const { ID } = await api('PUT', 'session/create', { Checks: [] });
    await api('PUT', `kv/leader?acquire=${ID}`, 2);
    for (const declared of [{ keys: { leader: { value: '1' } } }, { prune: true }])
      expect((await attempt(declared)).changes[0].blocked).toMatch(/session holds its lock/);
    expect(await valueOf('leader')).toBe('2');
  });
});

describe.each([
  ['a key', (value: string) => ({ keys: { web: { value } } }), '/v1/kv/web', () => api('PUT', 'kv/web', 1)],
  [
    'an entry',
    (protocol: string) => ({ configEntries: { 'service-defaults/web': { protocol } } }),
    '/v1/config?',
    () => api('PUT', 'config', { Kind: 'service-defaults', Name: 'web', Protocol: 'tcp' }),
  ],
])('%s', (_, declare, route, edit) => {
  const onFirstWrite = (then: () => Promise<any>) => {
    proxy.onCall = ({ method, path }) => {
      if (method !== 'PUT' || !path.startsWith(route)) return 'pass';
      proxy.onCall = undefined;
      return then();
    };
  };

  it('survives a lost reply, and is not written over a change since the plan', async () => {
    onFirstWrite(async () => 'lose');
    await sync(declare('http'));
    await expectQuiet(declare('http'));
    onFirstWrite(() => edit().then(() => 'pass'));
    expect((await attempt(declare('grpc'))).failures).toMatchObject([{ code: 'conflict' }]);
  });

  it('R6: is never taken for absent by a credential that may not read it', async () => {
    await sync(declare('http'));
    const ledgerOnly = await tokenWith('acl = "write"\nkey_prefix "nomad-steward/" { policy = "write" }');
    const cases = [
      [
        { ...declare('http'), credential: await tokenWith('acl = "write"') },
        /Give .* `key_prefix "nomad-steward\/"/,
      ],
      [{ ...declare('http'), credential: ledgerOnly }, /Give .* `(key|service) "web" { policy = "write" }`/],
      [{ credential: ledgerOnly }, /Give .* "web"/],
    ] as const;
    for (const [declared, remedy] of cases) {
      proxy.reset();
      const { changes, failures } = await attempt(declared);
      expect([changes, writes()]).toEqual([[], []]);
      expect(failures).toMatchObject([{ code: 'denied', message: expect.stringMatching(remedy) }]);
    }
  });
});

it('a manifest that declares none costs one call and needs no right, and import says what it could not read', async () => {
  await api('PUT', 'config', { Kind: 'service-defaults', Name: 'web' });
  const credential = await tokenWith('acl = "write"');
  await sync({ credential, policies: { a: { rules: '' } } });
  await expectQuiet({ credential, policies: { a: { rules: '' } } });
  expect(proxy.calls.map(({ path }) => path).filter((path) => !path.startsWith('/v1/acl/'))).toEqual([
    '/v1/kv/nomad-steward/_acl/?keys=true',
  ]);
  const { keys, logs } = await imported({ credential });
  expect(Object.keys(keys.policies)).toContain('a');
  expect(logs).toEqual([expect.stringMatching(/every config entry is left out.*service_prefix ""/)]);
});

it('a namespace is blocked on the community edition, and the rest is synced', async () => {
  const { outcomes, failures } = await attempt({ namespaces: { a: {} }, keys: { a: { value: '' } } });
  expect(outcomes).toEqual(['applied create key a', 'blocked create namespace a']);
  expect(failures[0].message).toBe('This server has no support for it. It needs Consul Enterprise.');
});
