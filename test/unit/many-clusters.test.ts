import { expect, test } from 'vitest';
import { diffManifests } from '../../lib/diff/manifests.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';

function manifestGranting(policy: string) {
  const tokens = { ci: { policies: [policy], deliver: [{ nomadVariable: { path: 'ci' } }] } };
  const clusters = Array.from({ length: 1000 }, (_, index) => [`c${index}`, { type: 'nomad', tokens }]);
  return loadManifest({ name: 'prod', clusters: Object.fromEntries(clusters) }, {}).manifest;
}

test('a diff of 1,000 clusters, each with a delivery, has an answer', () => {
  expect(diffManifests(manifestGranting('a'), manifestGranting('b'), false).tokens).toHaveLength(1000);
});
