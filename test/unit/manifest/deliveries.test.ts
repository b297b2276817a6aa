import { expect, test } from 'vitest';
import { diffManifests } from '../../../lib/diff/manifests.ts';
import { declaredTokens } from '../../../lib/manifest/declared-tokens.ts';
import { deliveriesOf } from '../../../lib/manifest/deliveries.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { changesTo } from '../../../lib/tokens/terms.ts';

const load = (clusters) => loadManifest({ name: 'prod', clusters }, {}).manifest;
const delivering = (type, ...entries) => ({
  type,
  tokens: Object.fromEntries(entries.map((deliver, index) => [`t${index}`, { policies: 'p', deliver }])),
});
const variable = (more = {}) => ({ nomadVariable: { path: 'p', ...more } });
const nomad = { type: 'nomad' };

test.each([
  ['the one it names', { a: delivering('nomad', variable({ cluster: 'b' })), b: nomad }, 'b'],
  ["the token's own", { b: nomad, a: delivering('nomad', variable()) }, 'a'],
  ['the only Nomad cluster', { a: delivering('consul', variable()), b: nomad }, 'b'],
])("a variable's cluster is %s", (_, clusters, name) => {
  const manifest = load(clusters);
  expect(deliveriesOf(manifest, declaredTokens(manifest)[0])).toMatchObject([{ clusters: [{ name }] }]);
});

test("a Consul token's variable must say which of two Nomad clusters holds it", () => {
  expect(() => load({ a: delivering('consul', variable()), b: nomad, c: nomad })).toThrow(
    /nomadVariable\.cluster must name a Nomad cluster/,
  );
});

test('tokens may share a variable, but not an item', () => {
  expect(() => load({ a: delivering('nomad', variable(), variable({ item: 'other' })) })).not.toThrow();
  expect(() => load({ a: delivering('nomad', variable(), variable()) })).toThrow(
    'writes to item token of p in a/default, as a/t0 does',
  );
});

test('an entry with no target is refused', () => {
  expect(() => load({ a: delivering('nomad', [{}]) })).toThrow(/exactly one of these keys: .*nomadVariable/);
});

const secret = (name, field?) => ({ secretsManager: { name, field } });
const parameter = (name) => ({ ssmParameter: { name } });

test.each([
  ['one field', [secret('s', 'f'), secret('s', 'f')], 'writes to field f of the secret s, as a/t0 does'],
  ['a field and the whole', [secret('s', 'f'), secret('s')], 'writes to the secret s, as a/t0 does'],
  ["another token's own secret", [[], secret('prod/a/t0', 'f')], 'as a/t0 does'],
  ['one parameter in two spellings', [parameter('p'), parameter('/p')], 'the parameter /p, as a/t0 does'],
  ['a credential', [secret('root')], 'would overwrite the credential of b'],
  ["a credential's field", [secret('shared', 'root')], 'would overwrite the credential of c'],
  ['a login', [secret('gateway', 'login')], 'would overwrite the `httpAuth` of b'],
  ['a header', [secret('gateway', 'key')], 'would overwrite the header X-Key of b'],
  ["Steward's own records", [variable({ path: 'nomad-steward/_acl/0' })], "is among Steward's own records"],
  ['a path with no first slash', [parameter('a/b')], 'that starts with /'],
  ['a wildcard', [secret('prod/*')], 'must be the name of a secret'],
])('M1: deliveries to %s are refused', (_, entries, message) => {
  const b = {
    ...nomad,
    credential: { secret: 'root' },
    httpAuth: { secret: 'gateway', field: 'login' },
    headers: { 'X-Key': { secret: 'gateway', field: 'key' } },
  };
  const c = { ...nomad, credential: { secret: 'shared', field: 'root' } };
  expect(() =>
    load({ a: delivering('nomad', secret('shared', 'f'), secret('shared', 'g')), b, c }),
  ).not.toThrow();
  expect(() => load({ a: delivering('nomad', ...entries), b, c })).toThrow(message);
});

test('deliveries that would use up the versions of a secret are refused', () => {
  const sharing = (length) => delivering('nomad', ...Array.from({ length }, (_, n) => secret('s', `f${n}`)));
  expect(() => load({ a: sharing(33) })).not.toThrow();
  expect(() => load({ a: sharing(34) })).toThrow('brings the secret s to its limit of 100 writes a day');
});

test.each([
  [variable(), 'item token of the variable p'],
  [variable({ cluster: 'a', namespace: 'web', item: 'ci' }), 'item ci of the variable p@web in a'],
  [{ secretsManager: { name: 's', field: 'f' } }, 'field f of the secret s'],
  [{ ssmParameter: { name: '/p' } }, 'the parameter /p'],
])('a plan and a diff show %j in the same words', (entry, words) => {
  const [before, after] = [[], [entry]].map((deliver) => load({ a: delivering('nomad', deliver) }));
  const shown = { field: 'deliver', after: [words], widens: true };
  expect(changesTo(declaredTokens(after)[0])).toContainEqual(expect.objectContaining(shown));
  expect(diffManifests(before, after, false).tokens).toMatchObject([{ fields: [shown] }]);
});
