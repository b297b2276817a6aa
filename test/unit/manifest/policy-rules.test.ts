import { expect, it } from 'vitest';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { folderWith } from '../../support/steward.ts';

const load = (type: string, rules: string) =>
  loadManifest({ name: 'prod', clusters: { apps: { type, policies: { a: { rules } } } } });

it.each([
  [
    'nomad',
    'namespace "a" { capabilites = ["read-job"] }',
    /no key "capabilites". Did you mean "capabilities"/,
  ],
  [
    'nomad',
    'namespace "a" { capabilities = ["read-jobs"] }',
    /no capability "read-jobs". Did you mean "read-job"/,
  ],
  ['consul', 'gateway "a" { policy = "route" }', /no rule "gateway"\.$/],
])('only warns of what a later %s may know: %j', (type, rules, message) => {
  expect(load(type, rules).warnings).toEqual([expect.stringMatching(message)]);
});

it('names the file that faulty rules came from', () => {
  const policies = { a: { rules: { file: 'policies/a.hcl' } } };
  const folder = folderWith({
    'steward.yaml': { name: 'prod', clusters: { apps: { type: 'nomad', policies } } },
    'policies/a.hcl': 'node {\n  policy = "raed"\n}',
  });
  expect(() => loadManifest(`${folder}/steward.yaml`)).toThrow(
    `steward.yaml:1: clusters.apps.policies.a.rules at ${folder}/policies/a.hcl:2: "raed" is no level`,
  );
});
