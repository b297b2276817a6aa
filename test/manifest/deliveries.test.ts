import { expect, test } from 'vitest';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { deliveriesOf } from '../../lib/manifest/deliveries.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';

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
