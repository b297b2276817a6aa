import { expect, it } from 'vitest';
import { mayGrantMore } from '../../../lib/kinds/policy-widening.ts';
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

const key = (name: string, level: string) => `key_prefix "${name}" { policy = "${level}" }\n`;

it.each([
  ['a higher level', key('a', 'read'), key('a', 'write'), true],
  ['another path', key('a', 'write'), key('b', 'read'), true],
  ['a denial that goes', key('a', 'deny'), '', true],
  ['a narrow rule that held back a broad one', key('', 'write') + key('a', 'read'), key('', 'write'), true],
  [
    'a new capability',
    'namespace "a" { capabilities = ["read-job"] }',
    'namespace "a" { capabilities = ["read-job", "alloc-exec"] }',
    true,
  ],
  ['JSON, which is not read', '{}', '{ }', true],
  ['a lower level', key('a', 'write'), key('a', 'read'), false],
  ['a new denial', key('a', 'read'), key('a', 'read') + key('a/b', 'deny'), false],
  ['a rule that goes', key('a', 'read') + key('b', 'read'), key('a', 'read'), false],
  ['a comment', key('a', 'read'), `# Reads\n${key('a', 'read')}`, false],
])('whether %s may grant more', (_what, before, after, expected) => {
  expect(mayGrantMore(before, after)).toBe(expected);
});
