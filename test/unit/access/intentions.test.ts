import { expect, test } from 'vitest';
import { callersIn, gains, type Intentions, type Source } from '../../../lib/access/intentions.ts';
import { diffManifests } from '../../../lib/diff/manifests.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';

const allow = (name: string): Source => ({ name, action: 'allow' });
const deny = (name: string): Source => ({ name, action: 'deny' });
const on = (action: 'allow' | 'deny', pathExact: string) => ({ action, http: { pathExact } });
const web = (...permissions: ReturnType<typeof on>[]): Source => ({ name: 'web', permissions });

function diff(before: object, after: object) {
  const [base, manifest] = [before, after].map(
    (configEntries) =>
      loadManifest({ name: 'prod', clusters: { mesh: { type: 'consul', configEntries } } }).manifest,
  );
  return diffManifests(base, manifest, true).changes;
}
const gainsOf = (before: object, after: object) =>
  diff(before, after).flatMap(({ fields }) => fields.flatMap((field) => field.gains ?? []));
const to = (service: string, sources: Source[]) =>
  sources.length > 0 ? { [`service-intentions/${service}`]: { sources } } : {};

test.each<[string, Source[], Source[], string[]]>([
  ['a new allow', [], [allow('web')], ['web may call db']],
  ['a new deny', [], [deny('web')], []],
  ['a lost deny', [deny('web')], [], ['web may call db, if the default is to allow']],
  ['a lost deny under an allow', [deny('web'), allow('*')], [allow('*')], ['web may call db']],
  ['a lost deny under a deny', [deny('web'), deny('*')], [deny('*')], []],
  ['a lost allow', [allow('web')], [], []],
  [
    "a peer's allow",
    [allow('*')],
    [allow('*'), { ...allow('web'), peer: 'eu' }],
    ['web of the peer eu may call db'],
  ],
  [
    'fewer paths',
    [web(on('allow', '/a'), on('allow', '/b'))],
    [web(on('deny', '/c'), on('allow', '/b'))],
    [],
  ],
  [
    'another path',
    [web(on('allow', '/a'))],
    [web(on('allow', '/b'))],
    ['Steward cannot judge which other requests web may then make to db'],
  ],
])('X2: a diff marks %s', (_, before, after, sentences) => {
  expect(gainsOf(to('db', before), to('db', after))).toEqual(sentences);
});

const exposing = (...paths: string[]) => ({ expose: { paths: paths.map((path) => ({ path })) } });
const exporting = (...names: string[]) => ({
  services: names.map((name) => ({ name, consumers: { peer: 'eu' } })),
});
const withJwt = { sources: [deny('*')], jwt: { providers: { name: 'sso' } } };

test.each<[string, object | null, object | null, RegExp | null]>([
  ['service-defaults/db', null, { MutualTLSMode: 'permissive' }, /get in, whatever the intentions say/],
  ['service-defaults/db', null, { mutualtlsmode: 'permissive' }, /get in, whatever the intentions say/],
  ['service-defaults/db', { mutualTlsMode: 'strict' }, null, /if the global mode is permissive/],
  ['service-defaults/db', { mutualTlsMode: 'permissive' }, null, null],
  ['service-defaults/db', exposing('/a'), exposing('/a', '/admin'), /reach what is exposed/],
  ['service-defaults/db', exposing('/a', '/admin'), exposing('/a'), null],
  ['service-defaults/db', { envoyExtensions: { name: 'builtin/ext-authz' } }, {}, /former extensions/],
  ['mesh/mesh', { transparentProxy: { meshDestinationsOnly: true } }, null, /addresses outside the mesh/],
  ['mesh/mesh', null, { transparentProxy: { meshDestinationsOnly: true } }, null],
  ['ingress-gateway/edge', null, { listeners: { services: { name: 'db' } } }, /through the gateway/],
  ['exported-services/default', exporting('a'), exporting('a', 'b'), /other peers/],
  ['exported-services/default', exporting('a', 'b'), exporting('a'), null],
  ['sameness-group/eu', {}, { members: { peer: 'eu' } }, /each new member/],
  ['service-intentions/db', withJwt, null, /another JWT or none/],
  ['jwt-provider/sso', { issuer: 'a' }, {}, /other JWTs/],
  ['jwt-provider/sso', { issuer: 'a' }, null, null],
])('X2: %s from %j to %j is marked with %s', (key, before, after, gain) => {
  const [was, is] = [before, after].map((settings) => (settings ? { [key]: settings } : {}));
  const gained = gainsOf(was, is).filter((one) => !one.endsWith('if the default is to allow'));
  expect(gained.join()).toMatch(gain ?? /^$/);
});

test('two changes that let someone in between them, in either order, are blocked', () => {
  const changes = diff(
    { ...to('db', [deny('a')]), ...to('*', [allow('a'), deny('b')]) },
    { ...to('db', [deny('b')]), ...to('*', [deny('a'), allow('b')]) },
  );
  expect(changes.flatMap(({ blocked }) => blocked ?? [])).toEqual([expect.stringMatching(/one at a time/)]);
});

test('X2: no request newly passes unless its caller gains', () => {
  const rules = [on('allow', '/a'), on('deny', '/a'), on('allow', '/b'), on('deny', '/b')];
  const lists = [...rules.map((one) => [one]), ...rules.flatMap((one) => rules.map((other) => [one, other]))];
  const entries = [[], [allow('web')], [deny('web')], [deny('*')], ...lists.map((list) => [web(...list)])];
  const all: Intentions[] = entries.flatMap((own) =>
    [[], [allow('web')]].map((wildcard) => ({ own, wildcard })),
  );
  function passes({ own, wildcard }: Intentions, path: string, byDefault: boolean) {
    const [source]: any[] = [...own, ...wildcard];
    const action = source?.action ?? source?.permissions.find(({ http }) => http.pathExact === path)?.action;
    return action ? action === 'allow' : byDefault;
  }
  const [caller] = callersIn({ own: [allow('web')], wildcard: [] });
  const missed = all.flatMap((before) =>
    all.filter((after) =>
      [false, true].some(
        (byDefault) =>
          ['/a', '/b', '/c'].some(
            (path) => passes(after, path, byDefault) && !passes(before, path, byDefault),
          ) && !gains(before, after, caller, byDefault),
      ),
    ),
  );
  expect(missed).toEqual([]);
});
