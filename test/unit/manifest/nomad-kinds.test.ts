import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { revealAsJson } from '../../../lib/core/sensitive.ts';
import { diffManifests } from '../../../lib/diff/manifests.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { folderWith } from '../../support/steward.ts';

const manifestOf = (keys: object) => ({ name: 'prod', clusters: { apps: { type: 'nomad', ...keys } } });

function load(keys: object, files: object = {}) {
  const loaded = loadManifest(
    join(folderWith({ ...files, 'steward.json': manifestOf(keys) }), 'steward.json'),
  );
  return { ...loaded, cluster: loaded.manifest.clusters[0] as any };
}

const diffOf = (before: object, after: object, files?: object) =>
  diffManifests(load(before, files).manifest, load(after, files).manifest, false).changes;
const marked = (before: object, after: object) =>
  diffOf(before, after).flatMap(({ fields }) => fields.flatMap(({ field, widens }) => (widens ? field : [])));

describe('X2: a diff', () => {
  const quota = (global: object) => ({ quotas: { q: { limits: { global } } } });
  const sentinel = (keys: object = {}) => ({
    sentinelPolicies: {
      s: { scope: 'submit-job', enforcementLevel: 'soft-mandatory', policy: 'a', ...keys },
    },
  });
  const vault = (vaultConfig: object) => ({ namespaces: { n: { vaultConfig } } });

  it.each([
    [quota({ cpu: 5 }), quota({ cpu: 6 }), ['limits.global.cpu']],
    [quota({ cpu: 5 }), quota({ cpu: 0 }), ['limits.global.cpu']],
    [quota({ cpu: -1 }), quota({ cpu: 1 }), ['limits.global.cpu']],
    [quota({ cpu: 5 }), quota({ cpu: 4, cores: 9 }), []],
    [quota({ cpu: 5 }), quota({ cpu: -1 }), []],
    [
      quota({ nodePools: { a: { devices: { gpu: 1 } } } }),
      quota({}),
      ['limits.global.nodePools.a.devices.gpu'],
    ],
    [quota({ cpu: 5 }), { prune: true }, ['limits.global.cpu']],
    [quota({ cpu: 5 }), {}, []],
    [{}, { ...quota({ cpu: 5 }), ...sentinel() }, []],
    [sentinel(), sentinel({ enforcementLevel: 'advisory' }), ['enforcementLevel']],
    [sentinel(), sentinel({ enforcementLevel: 'hard-mandatory', description: 'x' }), []],
    [sentinel(), sentinel({ policy: 'b' }), ['policy']],
    [sentinel(), sentinel({ scope: 'submit-csi-volume' }), ['scope']],
    [sentinel(), { prune: true }, ['scope']],
    [vault({ allowed: ['a'] }), vault({ allowed: ['a', 'b'] }), ['vaultConfig.allowed']],
    [vault({ default: 'a' }), vault({ default: 'b' }), ['vaultConfig.default']],
  ])('from %j to %j marks %j', (before, after, fields) => {
    expect(marked(before, after)).toEqual(fields);
  });
});

it('a diff does not show `itemsFrom` as leaving with an item that was declared beside it', () => {
  const shop = (items: object) => ({ variables: { v: { itemsFrom: { secret: 'db' }, items } } });
  expect(diffOf(shop({ a: 'b' }), shop({}))).toMatchObject([{ fields: [{ field: 'items.a' }] }]);
  expect(diffOf(shop({}), {})).toMatchObject([{ name: 'v', action: 'delete' }]);
});

describe('from', () => {
  const files = {
    'a.hcl': 'items { Pass = "canary-1", user = "canary-2" }',
    'b.hcl': 'items { Pass = "canary-3" }',
  };

  it("masks a variable's items, also in what a deployment carries, and takes others beside them", () => {
    const { document } = load({ variables: { v: { from: 'a.hcl', items: { user: 'ann' } } } }, files);
    const { v } = (loadManifest(document as object).manifest.clusters[0] as any).variables;
    expect(JSON.stringify(v)).not.toContain('canary');
    expect(revealAsJson(v).json).toContain('"Pass":"canary-1"');
    expect(diffOf({}, { variables: { v: { from: 'a.hcl', items: { user: 'ann' } } } }, files)).toMatchObject([
      { fields: [{ field: 'items.Pass' }, { field: 'items.user', after: 'ann' }] },
    ]);
    const changes = diffOf(
      { variables: { v: { from: 'a.hcl' } } },
      { variables: { v: { from: 'b.hcl' } } },
      files,
    );
    expect(JSON.stringify(changes)).toContain('items.Pass');
    expect(JSON.stringify(changes)).not.toContain('canary');
  });

  it("refuses a variable whose key is another path than its file's, until `path` says which", () => {
    const f = 'path = "jobs/prod"\nitems { a = "b" }';
    const paths = (variables: object) => Object.keys(load({ variables }, { f }).cluster.variables);
    expect(() => paths({ 'jobs/staging': { from: 'f' } })).toThrow(/^.*another path, jobs\/prod.*$/);
    expect(
      paths({
        'jobs/staging': { from: 'f', path: 'jobs/staging' },
        'jobs/prod@eu': { from: 'f', namespace: 'eu' },
        mine: { from: 'f' },
      }),
    ).toEqual(['jobs/staging', 'jobs/prod@eu', 'jobs/prod']);
  });

  it.each([
    'limit { region = "a"\n variables_limit = 5\n region_limit { storage { host_volumes = 9 } } }',
    'limit { region = "a"\n variables_limit = 1\n region_limit { storage { host_volumes = 9, variables = 5 } } }',
    {
      Limits: [
        { Region: 'a', VariablesLimit: 5, RegionLimit: { Storage: { VariablesMB: 0, HostVolumesMB: 9 } } },
      ],
    },
  ])("keeps each of a quota's limits on storage in %j", (f) => {
    const { limits } = load({ quotas: { q: { from: 'f' } } }, { f }).cluster.quotas.q;
    expect(limits.a.storage).toEqual({ variablesMb: 5, hostVolumesMb: 9 });
  });

  it('warns of another name, and of a key that Nomad ignores', () => {
    const { cluster, warnings } = load(
      { namespaces: { a: { from: 'f' } } },
      { f: 'name = "b"\nowner = "ann"' },
    );
    expect([Object.keys(cluster.namespaces), warnings]).toEqual([
      ['a'],
      [
        expect.stringContaining('is called "b"'),
        expect.stringContaining('owner is not a known key, and is ignored'),
      ],
    ]);
  });

  it.each([
    ['namespaces', 'capabilites { }', /Did you mean "capabilities"/],
    ['namespaces', 'capabilities { disabled_drivers = ["a"] }', /is not a known key\. /],
    ['nodePools', 'node_pool "a" {}\nnode_pool "b" {}', /must hold one block/],
    ['quotas', 'limit { region = "a" }\nlimit { region = "a" }', /same `region`/],
    ['quotas', 'limit { region_limit { cpu = 1 } }', /needs a `region`/],
    ['quotas', 'limit { region = "a"\n region_limit { memroy = 1 } }', /f:2: .*memroy is not a known key/],
    ['quotas', 'limit { region = "a"\n region_limit { storage { variables = "1MB" } } }', /is no limit/],
    ['variables', 'items { a = "b" }\nItems { c = "d" }', /has both "[iI]tems" and/],
    ['variables', 'path = "a"', /needs `items`/],
    ['variables', 'items { a = ["b"] }', /must be text/],
  ])('under %s refuses %j', (key, f, message) => {
    expect(() => load({ [key]: { a: { from: 'f' } } }, { f })).toThrow(message);
  });

  it.each([
    ['f.hcl', 'type = "JWT"\nconfig { jwks_url = "https://a" }', /holds a whole auth method/],
    ['f.hcl', 'settings { jwks_url = "https://a" }', /needs `jwksUrl`.*\n.*settings is not a known key/],
    ['f.json', 'jwks_url = "https://a"', /looks like HCL/],
    ['f.hcl', '{\n jwks_url = "https://a"\n}', /looks like HCL/],
    ['f.json', { JWKSURL: 'https://a', JWTSupportedAlgs: ['RS256'] }, /Did you mean "signingAlgs"/],
  ])("says what is wrong with an auth method's %s of %j", (from, content, message) => {
    const authMethods = { ci: { type: 'JWT', maxTokenTtl: '1h', config: { from } } };
    expect(() => load({ authMethods }, { [from]: content })).toThrow(message);
  });
});

describe('a parameter', () => {
  const reading = (parameter: string) => ({ variables: { v: { items: { a: { parameter } } } } });
  const deliver = [{ ssmParameter: { name: '/root' } }];

  it.each([
    [{ credential: { parameter: 'root' }, ...reading('/root') }, /would copy the credential/],
    [
      { credential: { parameter: 'root' }, tokens: { ci: { policies: ['a'], deliver } } },
      /would overwrite the credential/,
    ],
    [reading('/aws/reference/secretsmanager/root'), /stands for a secret/],
    [reading('a/b'), /starts with \//],
    [reading('/a/*'), /must be a name/],
  ])('is refused in %j', (keys, message) => {
    expect(() => load(keys)).toThrow(message);
  });

  it('is named in the mark of a diff', () => {
    const [change] = diffOf(reading('/a'), reading('/b'));
    expect(change?.fields[0]?.gains).toEqual([
      'whoever may read this variable gains a value of the parameter /b',
    ]);
  });
});

it("takes the Terraform providers' names and forms", () => {
  const { cluster } = load({
    roles: { a: { policy: [{ name: 'x' }, { name: 'y' }] }, b: { policy: { name: 'x' } } },
    nodePools: { a: { scheduler_config: { memory_oversubscription: 'disabled' } } },
    quotas: {
      a: {
        limits: {
          region: 'eu',
          region_limit: {
            memory_mb: 5,
            node_pools: [{ node_pool: 'p', devices: [{ name: 'gpu', count: 1 }] }],
          },
        },
      },
    },
    csiVolumes: {
      a: {
        plugin_id: 'ebs',
        capability: { access_mode: 'single-node-writer', attachment_mode: 'file-system' },
        topology_request: { required: { topology: [{ segments: { zone: 'a' } }] } },
      },
    },
  });
  expect(cluster).toMatchObject({
    roles: { a: { policies: ['x', 'y'] }, b: { policies: ['x'] } },
    nodePools: { a: { schedulerConfig: { memoryOversubscriptionEnabled: false } } },
    quotas: { a: { limits: { eu: { memoryMb: 5, nodePools: { p: { devices: { gpu: 1 } } } } } } },
    csiVolumes: [{ topologyRequest: { required: [{ segments: { zone: 'a' } }] } }],
  });

  const consul = (config_json: string) =>
    load({ type: 'consul', authMethods: { ci: { type: 'jwt', config_json } } });
  const { config } = consul('{"JWKSURL": "https://a", "ClockSkewLeeway": 5000000000}').cluster.authMethods.ci;
  expect(config).toMatchObject({ jwksUrl: 'https://a', clockSkewLeeway: '5s' });
  expect(() => consul('{')).toThrow(/must be a JSON object/);
});
