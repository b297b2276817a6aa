import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { mayGrantMore } from '../../lib/kinds/policy-widening.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { folderWith } from '../support/steward.ts';

const load = (type: string, rules: string) =>
  loadManifest({ name: 'prod', clusters: { apps: { type, policies: { a: { rules } } } } });

describe('beside the servers', () => {
  let nomad, consul;
  beforeAll(async () => void ([nomad, consul] = await Promise.all([startNomad(), startConsul()])));
  afterAll(() => Promise.all([nomad.stop(), consul.stop()]));

  let count = 0;
  const isTaken = (type: string, Rules: string) =>
    (type === 'nomad'
      ? nomad.api('POST', '/v1/acl/policy/a', { Name: 'a', Rules })
      : consul.api('PUT', '/v1/acl/policy', { Name: `p${count++}`, Rules })
    ).then(
      () => true,
      () => false,
    );

  it.each([
    [
      'nomad',
      'node { policy = "read" }\nnamespace "a" {\n  policy = "read"\n',
      /rules at its line 2: this \{ is never closed/,
    ],
    [
      'nomad',
      'namespace "a" {\n  policy = "scael"\n}',
      /line 2: "scael" is no level of access. Use one of: .*scale/,
    ],
    ['nomad', 'namespace "a" { capabilities = ["read-job" }', /this \} closes nothing/],
    ['nomad', 'namespace "a { policy = "read" }', /a " is never closed/],
    ['consul', '/* a\nb */ operator = "raed"', /line 2: "raed" is no level/],
    ['consul', 'service "a" { policy = "read", intentions = "all" }', /"all" is no level/],
  ])('refuses what %s refuses: %j', async (type, rules, message) => {
    expect(() => load(type, rules)).toThrow(message);
    expect(await isTaken(type, rules)).toBe(false);
  });

  it.each([
    ['nomad', '# a { and a "\nnamespace "*" { policy = "read", capabilities = ["submit-job",] } // }'],
    [
      'nomad',
      'namespace "a" {\r\n  variables {\r\n    path "a/{b" { capabilities = ["read", "destroy"] }\r\n  }\r\n}',
    ],
    ['nomad', 'node = { Policy = "read" }'],
    ['nomad', '{ "node": { "policy": "read" } }'],
    ['nomad', ''],
    [
      'consul',
      'acl = "write"\nkey_prefix "" { policy = "list" }\n"service" "a" { policy = "write" intentions = "read" }',
    ],
    ['consul', 'key "a\\"}" { policy = "deny" }'],
  ])('has nothing to say of what %s takes: %j', async (type, rules) => {
    expect(load(type, rules).warnings).toEqual([]);
    expect(await isTaken(type, rules)).toBe(true);
  });
});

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
