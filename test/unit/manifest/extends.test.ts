import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { folderWith } from '../../support/steward.ts';

const load = (files: object): any => loadManifest(join(folderWith(files), 'steward.yaml'));
const appsOf = (files: object) => load(files).document.clusters.apps;
const apps = (keys: object, more: object = {}) => ({ ...more, clusters: { apps: keys } });

const BASE = `
x-daily: &daily { every: 4h, grace: 10m }
name: base
clusters:
  apps:
    type: nomad
    credential: { secret: base/credential, field: token }
    policies:
      read: { rules: { file: read.hcl } }
    tokens:
      ci: { policies: [read, other], expiration_ttl: 24h, rotation: *daily }
      old: { policies: read }
`;
const common = { 'common/base.yaml': BASE, 'common/read.hcl': 'node { policy = "read" }' };

it('merges maps in any spelling, replaces lists and references, removes with null, and reads each path beside its file', () => {
  const keys = {
    credential: { secret: 'prod/credential' },
    policies: { mine: { rules: { file: 'read.hcl' } } },
    tokens: { ci: { policy: 'mine', ttl: '20h', Rotation: { grace: '5m' } }, old: null },
  };
  const files = {
    ...common,
    'read.hcl': 'agent { policy = "read" }',
    'steward.yaml': apps(keys, { name: 'prod', extends: 'common/base.yaml' }),
  };
  expect(load(files).document).toEqual({
    name: 'prod',
    clusters: {
      apps: {
        type: 'nomad',
        credential: { secret: 'prod/credential' },
        policies: {
          read: { rules: 'node { policy = "read" }' },
          mine: { rules: 'agent { policy = "read" }' },
        },
        tokens: { ci: { policies: ['mine'], expirationTtl: '20h', rotation: { every: '4h', grace: '5m' } } },
      },
    },
  });
});

it('takes a list in order, and a base that two files share only once', () => {
  const extending = (keys: object) => apps(keys, { extends: 'common/base.yaml' });
  const files = {
    ...common,
    'a.yaml': extending({ region: 'a', tokens: { old: null } }),
    'b.yaml': extending({ region: 'b' }),
    'steward.yaml': { extends: ['a.yaml', 'b.yaml'] },
  };
  expect([appsOf(files).region, Object.keys(appsOf(files).tokens)]).toEqual(['b', ['ci']]);
});

it('never takes a null for a declaration: what two files remove is gone, and a name that no base gives is refused', () => {
  const files = (namespaces: object) => ({
    'base.yaml': apps({ type: 'nomad', namespaces: { debug: null, web: null } }, { name: 'prod' }),
    'quiet.yaml': apps({ namespaces: { debug: null } }),
    'steward.yaml': apps({ namespaces }, { extends: ['base.yaml', 'quiet.yaml'] }),
  });
  expect(appsOf(files({ debug: null })).namespaces).toEqual({ web: {} });
  expect(() => load(files({ wbe: null }))).toThrow(
    /steward\.yaml:\d+: clusters.apps.namespaces.wbe is null, but no earlier file gives it/,
  );
});

it('extends a file from an object, as the construct does', () => {
  const { manifest } = loadManifest({ extends: join(folderWith(common), 'common/base.yaml'), name: 'prod' });
  expect(manifest).toMatchObject({ name: 'prod', clusters: [{ type: 'nomad' }] });
});

it('names the file and the line that each fault came from', () => {
  const files = {
    ...common,
    'common/base.yaml': BASE.replace('grace: 10m', 'grace: soon').replace(
      'old: { policies',
      'old: { polices',
    ),
    'steward.yaml':
      'extends: common/base.yaml\nclusters:\n  apps:\n    tokens:\n      ci:\n        rotation: { every: 1x }\n',
  };
  expect(() => load(files)).toThrow(/base\.yaml:12: clusters.apps.tokens.old.polices is not a known key/);
  expect(() => load(files)).toThrow(/base\.yaml:2: clusters.apps.tokens.ci.rotation.grace is not a duration/);
  expect(() => load(files)).toThrow(
    /steward\.yaml:6: clusters.apps.tokens.ci.rotation.every is not a duration/,
  );
});

const numbered = (count: number, content: (index: number) => object) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${index}.yaml`, content(index)]));

it.each([
  [
    'a circle',
    { 'a.yaml': 'extends: steward.yaml' },
    'a.yaml',
    /a\.yaml:1: extends leads back to .*steward\.yaml/,
  ],
  [
    'a file that is missing',
    {},
    'a.yaml',
    /steward\.yaml:1: extends cannot be loaded.*a\.yaml: it does not exist/,
  ],
  ['a base that is a list', { 'a.yaml': '- a' }, 'a.yaml', /a\.yaml: must hold keys and values/],
  ['a map as a path', {}, { file: 'a.yaml' }, /must be the path of a file/],
  ['a long chain', numbered(20, (index) => ({ extends: `${index + 1}.yaml` })), '0.yaml', /limit of 8 files/],
  ['too many files', numbered(65, () => ({})), Object.keys(numbered(65, () => ({}))), /limit of 64 files/],
])('refuses %s', (_what, files, bases, message) => {
  expect(() => load({ ...files, 'steward.yaml': { extends: bases } })).toThrow(message);
});

describe('null removes what a `from` file gives', () => {
  const included = {
    'variable.hcl': 'namespace = "web"\nitems { a = "1"\n b = "2" }',
    'namespace.hcl': 'description = "Web"\nmeta { a = "1" }',
    'entry.hcl': 'Protocol = "http"\nExternalSNI = "web"',
  };
  const variable = (keys: object) => ({ variables: { v: keys } });
  const fromVariable = { from: 'variable.hcl', itemsFrom: [{ secret: 's' }] };
  const itemsOf = (files: object) => {
    const { maskedItems, items } = appsOf({ ...included, ...files }).variables.v;
    return { ...maskedItems, ...items };
  };
  const base = (keys: object) => apps({ type: 'nomad', ...keys }, { name: 'prod' });
  const overlay = (keys: object) => apps(keys, { extends: 'base.yaml' });

  it.each([
    ['nomad', 'namespaces', 'web', 'namespace.hcl', { description: null }, { meta: { a: '1' } }],
    ['nomad', 'variables', 'v', 'variable.hcl', { Namespace: null }, { maskedItems: { a: '1', b: '2' } }],
    [
      'consul',
      'configEntries',
      'service-defaults/web',
      'entry.hcl',
      { external_sni: null },
      { protocol: 'http' },
    ],
  ])(
    'a key of %s %s in a later file, but not an empty one beside `from`',
    (type, section, name, from, keys, left) => {
      const declaring = (given: object) => ({ type, [section]: { [name]: given } });
      const same = { 'steward.yaml': base(declaring({ from, ...keys })) };
      const later = { 'base.yaml': base(declaring({ from })), 'steward.yaml': overlay(declaring(keys)) };
      const clean = { 'steward.yaml': base(declaring({ from })) };
      const declared = (files: object) => appsOf({ ...included, ...files })[section][name];
      expect(declared(later)).toEqual(left);
      expect(declared(same)).toEqual(declared(clean));
    },
  );

  it.each([
    [{ items: { a: null, c: '3' } }, { b: '2', c: '3' }],
    [{ items: null }, {}],
    [{ maskedItems: null }, {}],
  ])("a variable's items: %j", (keys, left) => {
    const later = { 'base.yaml': base(variable(fromVariable)), 'steward.yaml': overlay(variable(keys)) };
    expect(itemsOf(later)).toEqual(left);
  });

  it('an item beside `from`, but none for a heading that is empty', () => {
    const beside = (items: unknown) =>
      itemsOf({ 'steward.yaml': base(variable({ ...fromVariable, items })) });
    expect(beside({ a: null })).toEqual({ b: '2' });
    expect(beside(null)).toEqual({ a: '1', b: '2' });
  });

  it("so the file's placeholder does not take the place of an item that is removed, and a slip is refused", () => {
    const removing = (items: object) => ({
      'base.yaml': base(variable({ ...fromVariable, items: { a: { secret: 'a' } } })),
      'steward.yaml': overlay(variable({ items })),
    });
    expect(itemsOf(removing({ a: null }))).toEqual({ b: '2' });
    expect(() => itemsOf(removing({ z: null }))).toThrow(/items.z is null, but no earlier file gives it/);
  });
});
