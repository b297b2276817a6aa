import { join } from 'node:path';
import { beforeEach, describe, expect, it } from 'vitest';
import { renderPlan } from '../../cli/views/plan.ts';
import { variablePath } from '../../lib/clients/nomad/variables.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { importAcl } from '../../lib/sync/import.ts';
import { hasNomad110 } from '../support/nomad-version.ts';
import { folderWith, startRun } from '../support/steward.ts';
import {
  agent,
  api,
  attempt,
  aws,
  expectQuiet,
  manifestWith,
  plan,
  proxy,
  putSecret,
  sync,
  useCluster,
  variables,
  wipe,
  writes,
} from './cluster.ts';

useCluster('nomad');

let secrets = 0;
/** A reference to a new secret, and the means to change its value. */
function secretWith(value: string) {
  const secret = `secret/${++secrets}`;
  return [{ secret }, putSecret(secret, value)] as const;
}
const shop = (declaration: object) => ({ variables: { 'nomad/jobs/shop': declaration } });
const items = async () => (await variables())['default/nomad/jobs/shop'];
const byHand = async (Items: object) =>
  api('PUT', 'var/nomad/jobs/shop', { Items: { ...(await items()), ...Items } });
const isShopWrite = ({ method, path }) => method !== 'GET' && path.startsWith('/v1/var/nomad/jobs/shop');

it('A4: gives each value as it was written, and shows only what the manifest itself says', async () => {
  const [itemsFrom] = secretWith(
    '\uFEFF{"password":"canary\\n1","port":5432,"id":12345678901234567890,"rate":1.50,"tls":false,"hosts":[ "a" ],"none":"","unset":null,"mode":"x"}\r\n',
  );
  const [key] = secretWith('canary-2');
  const keys = shop({
    itemsFrom,
    items: { mode: 'live', blank: '', key, dbId: { ...itemsFrom, field: 'id' } },
  });
  const report = await sync(keys);
  expect(await items()).toEqual({
    password: 'canary\n1',
    port: '5432',
    id: '12345678901234567890',
    rate: '1.50',
    tls: 'false',
    hosts: '[ "a" ]',
    none: '',
    mode: 'live',
    blank: '',
    key: 'canary-2',
    dbId: '12345678901234567890',
  });
  expect(renderPlan(report)).toMatch(/\+ items.password: \(sensitive\).*\+ items.mode: "live"/s);
  expect(JSON.stringify(report)).not.toMatch(/canary|5432/);

  aws.calls.length = 0;
  await expectQuiet(keys, { prune: true });
  expect(aws.calls).toHaveLength(2);
});

it("puts a secret in the place of a file's placeholder, and marks that", async () => {
  const from = join(folderWith({ f: 'items { password = "CHANGE-ME", mode = "live" }' }), 'f');
  await sync(shop({ from }));
  const { changes } = await sync(shop({ from, itemsFrom: secretWith('{"password":"real"}')[0] }));
  expect(changes).toMatchObject([{ fields: [{ field: 'items.password', widens: true }] }]);
  expect(await items()).toEqual({ password: 'real', mode: 'live' });
});

it('A1: a quiet sync of 500 variables writes nothing, and reads each secret once', async () => {
  const sources = Array.from({ length: 250 }, () => secretWith('{"user":"a","password":"b"}')[0]);
  const declared = [...sources, ...sources].map((itemsFrom, index) => [`v${index}`, { itemsFrom }]);
  const keys = { variables: Object.fromEntries(declared) };
  await sync({ ...keys, address: agent.address });
  aws.calls.length = 0;
  await expectQuiet(keys, { prune: true });
  expect(aws.calls).toHaveLength(250);
});

it('A1: puts back an item that was changed by hand, in one write, and masks what it found', async () => {
  const keys = shop({ items: { mode: 'live' } });
  await sync(keys);
  await byHand({ mode: 'canary', other: 'canary' });
  proxy.reset();
  const report = await sync(keys);
  expect(renderPlan(report)).toContain('~ items.mode: (sensitive) -> "live"');
  expect(JSON.stringify(report)).not.toMatch(/canary|other/);
  expect([await items(), writes().length]).toEqual([{ mode: 'live', other: 'canary' }, 1]);
});

it('A4: removes only what it wrote, and only when it prunes', async () => {
  await byHand({ theirs: '1' });
  const [itemsFrom, change] = secretWith('{"a":"1","b":"2"}');
  await sync(shop({ itemsFrom, items: { c: '3' } }));
  change('{"a":"1"}');
  await expectQuiet(shop({ itemsFrom }));
  await expectQuiet({ policies: {} });
  await sync(shop({ itemsFrom }), { prune: true });
  expect(await items()).toEqual({ a: '1', theirs: '1' });

  await byHand({ b: 'theirs now' });
  const { changes } = await sync({}, { prune: true });
  expect(changes).toMatchObject([{ action: 'delete', fields: [{ field: 'items.a' }] }]);
  expect(await items()).toEqual({ b: 'theirs now', theirs: '1' });
  await expectQuiet({}, { prune: true });
});

it('D2: keeps the line ends of a file, and takes a binary secret only in base64', async () => {
  const key = '-----BEGIN OPENSSH PRIVATE KEY-----\r\nAAAA\n';
  const file = join(folderWith({ key }), 'key');
  aws.secrets.createSecret({ Name: 'keystore', SecretBinary: '/u3+7Q==' });
  const keys = (more = {}) => shop({ items: { key: { file }, keystore: { secret: 'keystore', ...more } } });

  expect((await attempt(keys())).failures[0].message).toMatch(/keystore is not UTF-8.*encoding: base64/);
  await sync(keys({ encoding: 'base64' }));
  expect(await items()).toEqual({ key, keystore: '/u3+7Q==' });
  await expectQuiet(keys({ encoding: 'base64' }));
});

it('A4: takes a secret that has become {} for no items', async () => {
  const [itemsFrom, change] = secretWith('{"a":"1"}');
  const keys = shop({ itemsFrom });
  await sync(keys);
  change('{}');
  await sync(keys, { prune: true });
  expect(await items()).toBeUndefined();
  await expectQuiet(keys, { prune: true });
  change('{"b":"2"}');
  await sync(keys);
  expect(await items()).toEqual({ b: '2' });
});

it('takes the paths that Nomad takes, and no other', async () => {
  const inNomad = [
    '',
    'x',
    '/jobs',
    '/jobs/a/b',
    '/jobsx',
    '/other',
    // An older Nomad refuses these, and says so.
    ...(hasNomad110 ? ['/sentinel', '/sentinel/x', '/sentinel/x/y'] : []),
  ];
  const templates = ['', '/a', '/a/b'].map((rest) => `/job-templates${rest}`);
  const paths = [
    ...[...inNomad, ...templates].map((rest) => `nomad${rest}`),
    'a.b',
    'a'.repeat(128),
    'a'.repeat(129),
  ];
  const written = await Promise.allSettled(
    paths.map((path) => api('PUT', `var/${path}`, { Items: { a: '1' } })),
  );
  expect(paths.filter((path) => variablePath.safeParse(path).success)).toEqual(
    paths.filter((_, index) => written[index].status === 'fulfilled'),
  );
});

it('A4: keeps and follows items whose names mean something to JavaScript', async () => {
  await byHand({ ['__proto__']: 'theirs' });
  const [itemsFrom] = secretWith('{"__proto__":"ours","constructor":"ours"}');
  const keys = { variables: { 'nomad/jobs/shop': { items: { toString: 'ours' } }, other: { itemsFrom } } };
  await sync(keys);
  expect(Object.keys(await items()).toSorted()).toEqual(['__proto__', 'toString']);
  await expectQuiet(keys, { prune: true });
});

it('A4: keeps an item that is moving to a variable that is blocked or fails, and still updates the others', async () => {
  await sync(shop({ items: { mode: 'test', key: '1' } }));
  const moved = (more: object) => ({
    variables: { ...shop({ items: { mode: 'live' } }).variables, next: { items: { key: '1', ...more } } },
  });
  await attempt(moved({ other: { secret: 'gone' } }), { prune: true });
  expect(await items()).toEqual({ mode: 'live', key: '1' });
  proxy.onCall = ({ method, path }) =>
    method === 'PUT' && path.startsWith('/v1/var/next') ? { status: 500, body: 'no' } : 'pass';
  await attempt(moved({}), { prune: true });
  expect(await items()).toEqual({ mode: 'live', key: '1' });
  proxy.reset();
  await sync(moved({}), { prune: true });
  expect(await items()).toEqual({ mode: 'live' });
});

it('does not count the names that it prunes against the limit', async () => {
  await sync(shop({ items: { ['a'.repeat(3000)]: '1' } }));
  await sync(shop({ items: { ['b'.repeat(3000)]: '1' } }), { prune: true });
  expect(Object.keys(await items())).toEqual(['b'.repeat(3000)]);
});

it('A4: deletes a variable with its last item, and leaves one that someone made anew', async () => {
  await sync({
    namespaces: { pay: {} },
    variables: { a: { items: { x: '1' } }, b: { path: 'a', namespace: 'pay', items: { x: '1' } } },
  });
  await api('DELETE', 'var/a');
  await api('PUT', 'var/a', { Items: { x: 'theirs' } });
  expect((await sync({}, { prune: true })).outcomes).toEqual([
    'applied delete variable a@pay',
    'left delete namespace pay',
  ]);
  expect(await variables()).toEqual({ 'default/a': { x: 'theirs' } });
});

it("A4, S1: keeps the items of a writer that races it, and never quotes a conflict's reply", async () => {
  let races = 0;
  const race = (times: number) => {
    const end = races + times;
    proxy.onCall = async (call) => {
      if (isShopWrite(call) && races < end) await byHand({ [`r${races++}`]: 'canary' });
      return 'pass';
    };
  };
  race(2);
  await sync(shop({ items: { a: '1' } }));
  race(2);
  await sync({}, { prune: true });
  expect(await items()).toEqual({ r0: 'canary', r1: 'canary', r2: 'canary', r3: 'canary' });

  race(Infinity);
  const report = await attempt(shop({ items: { a: '1' } }));
  expect(report.failures).toMatchObject([{ code: 'conflict' }]);
  expect(JSON.stringify(report)).not.toContain('canary');
});

it.each([
  ['is refused', { status: 500, body: 'no' }],
  ['loses its reply', 'lose'],
] as const)('converges on a rerun, whichever write %s', async (_what, verdict) => {
  const before = { variables: { kept: { items: { a: '1', old: '1' } }, gone: { items: { a: '1' } } } };
  const after = { variables: { kept: { items: { a: '2', b: '2' } }, made: { items: { a: '2' } } } };
  // Four writes of variables and their entries in the ledger, of which two may share a write.
  for (const failing of [0, 1, 2, 3, 4, 5, 6, 7]) {
    proxy.reset();
    await wipe();
    await sync(before);
    let seen = 0;
    proxy.onCall = ({ method }) => (method !== 'GET' && seen++ === failing ? verdict : 'pass');
    await attempt(after, { prune: true });
    proxy.reset();
    await sync(after, { prune: true });
    expect(await variables()).toEqual({ 'default/kept': { a: '2', b: '2' }, 'default/made': { a: '2' } });
    await sync({}, { prune: true });
    expect(await variables(), `write ${failing}`).toEqual({});
  }
});

describe('leaves the variable as it is, and says why, when', () => {
  beforeEach(() => byHand({ theirs: 'x'.repeat(40_000) }));

  it.each([
    ['it would pass 64 KiB', () => ({ items: { a: secretWith('canary'.repeat(5000))[0] } }), /holds 64 KiB/],
    [
      'its namespace is missing',
      () => ({ namespace: 'nowhere', items: { a: '1' } }),
      /namespace "nowhere", which is neither/,
    ],
    ['a secret is gone', () => ({ items: { a: '1', b: { secret: 'gone' } } }), /secret gone does not exist/],
    [
      'a secret is not JSON',
      () => ({ itemsFrom: secretWith('{"canary": canary}')[0] }),
      /`itemsFrom` refers to is not a JSON object/,
    ],
    [
      'a value holds half of a character',
      () => ({ itemsFrom: secretWith('{"fine":"\\ud83d\\ude00","half":"canary\\ud83d"}')[0] }),
      /item "half" holds half of a Unicode character/,
    ],
    ['a secret is a list', () => ({ itemsFrom: secretWith('["canary"]')[0] }), /not a JSON object/],
    [
      'a secret has too many keys',
      () => ({
        itemsFrom: secretWith(JSON.stringify(Object.fromEntries(Array(2000).fill('').entries())))[0],
      }),
      /limit of 4 KiB/,
    ],
  ])('%s', async (_what, declaration, message) => {
    const report = await attempt(shop(declaration()), { prune: true });
    expect(report.failures).toMatchObject([{ code: 'blocked', message: expect.stringMatching(message) }]);
    expect(JSON.stringify(report)).not.toContain('canary');
    expect(writes()).toEqual([]);
  });

  it.each([
    ['a change', { variables: { locked: { items: { a: '2' } } } }],
    ['pruning', {}],
  ])('someone has locked it before %s', async (_what, keys) => {
    await sync({ variables: { locked: { items: { a: '1' } } } });
    const { Lock } = await api('PUT', 'var/locked?lock-acquire', { Items: { a: '1' }, Lock: { TTL: '1m' } });
    proxy.reset();
    const { failures } = await attempt(keys, { prune: true });
    await api('PUT', 'var/locked?lock-release', { Lock });
    expect([failures, writes()]).toMatchObject([[{ message: expect.stringContaining('It is locked') }], []]);
  });
});

describe("beside a token's delivery", () => {
  const tokens = { ci: { type: 'management', deliver: { nomadVariable: { path: 'nomad/jobs/shop' } } } };

  it('refuses to claim its item, on loading or once a secret is read', async () => {
    expect(() => loadManifest(manifestWith({ tokens, ...shop({ items: { token: 'a' } }) }))).toThrow(
      /item "token", to which the token apps\/ci is delivered/,
    );
    const { failures } = await attempt({ tokens, ...shop({ itemsFrom: secretWith('{"token":"a"}')[0] }) });
    expect([failures[0].message, writes()]).toEqual([expect.stringContaining('apps/ci is delivered'), []]);
  });

  it('does not prune an item that it wrote and that the token has taken over', async () => {
    await sync(shop({ items: { token: 'by hand', mode: 'live' } }));
    await sync({ tokens }, { prune: true });
    expect(await items()).toEqual({ token: 'by hand' });
  });
});

it('S1: imports no variable, and has a deployment refuse a value from a file or the environment', async () => {
  await sync(shop({ items: { mode: 'live' } }));
  const run = startRun(manifestWith(shop({ items: { mode: 'live' } })), { aws });
  expect(await importAcl(run, run.manifest.clusters[0])).not.toHaveProperty('variables');

  const keys = shop({ items: { a: { env: 'PASSWORD' } } });
  const { document, localSecrets } = loadManifest(manifestWith(keys), { PASSWORD: 'canary' });
  expect(localSecrets).toContainEqual(expect.stringContaining('items.a is a secret'));
  expect(JSON.stringify([document, await plan(keys, { env: { PASSWORD: 'canary' } })])).not.toContain(
    'canary',
  );
});

it.each([
  [{ 'rds!db': { items: { a: '1' } } }, /is not a path that Nomad takes/],
  [{ 'nomad/other': { items: { a: '1' } } }, /start with nomad\/jobs/],
  [{ 'nomad-steward/_acl/0': { items: { a: '1' } } }, /Steward's own records/],
  [{ a: { items: { a: '1' } }, b: { path: 'a', items: { b: '1' } } }, /path and namespace of another/],
  [{ a: { items: { a: 'x'.repeat(65_536) } } }, /a variable holds 64 KiB/],
  [{ a: { items: { a: 'half \uD83D' } } }, /items.a holds half of a Unicode character/],
  [{ a: { items: { a: { secret: 's', encoding: 'hex' } } } }, /encoding must be base64/],
  [{ a: { itemsFrom: { secret: 's', encoding: 'base64' } } }, /encoding is only for a variable's items/],
  [{ a: {} }, /needs `items` or `itemsFrom`/],
  [{ a: { itemsFrom: 'rds/shop' } }, /is not a JSON object/],
])('refuses declaration %# on loading', (declared, message) => {
  expect(() => loadManifest(manifestWith({ variables: declared }))).toThrow(message);
});
