import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';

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
    ['nomad', 'namespace "a" { variables "x" { capabilities = ["read"] } }', /variables needs a path/],
    ['nomad', 'agent { policy = "list" }', /"list" is no level/],
    ['nomad', 'agent { policy = "read" }\nagent { policy = "write" }', /line 2: agent is given twice/],
    ['nomad', 'node { policy = "READ" }', /"READ" is no level/],
    ['nomad', 'node {}', /node needs a level/],
    ['nomad', 'namespace { policy = "read" }', /needs a name/],
    ['nomad', 'namespace "a_b" { policy = "read" }', /is no name that Nomad takes/],
    ['nomad', 'namespace "a" { capabilities = "read-job" }', /must be a list/],
    ['nomad', 'namespace "a" { variables { path "/a" { capabilities = ["read"] } } }', /start with a \//],
    ['nomad', '# To do', /there is no rule/],
    ['nomad', '{ "node": { "policy": "raed" } }', /"raed" is no level/],
    ['consul', 'service "a" { policy = "list" }', /"list" is no level/],
    ['consul', 'service "a" { intentions = "read" }', /needs a level/],
    ['consul', 'operator { policy = "read" }', /operator must be text/],
    ['consul', 'key "a" { policy = read }', /a value in quotes/],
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
    ['consul', 'key = { "a" = { policy = "read" } }'],
    ['consul', 'key "${a "b"}" { policy = "read" }'],
    ['consul', 'key "a\\"}" { policy = "deny" }'],
  ])('has nothing to say of what %s takes: %j', async (type, rules) => {
    expect(load(type, rules).warnings).toEqual([]);
    expect(await isTaken(type, rules)).toBe(true);
  });
});
