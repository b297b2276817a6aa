import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configEntries } from '../../../lib/kinds/consul/index.ts';
import { aclSecrets } from '../../../lib/manifest/acl.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { compare } from '../../../lib/sync/compare.ts';
import { folderWith } from '../../support/steward.ts';

const load = (keys: object) =>
  loadManifest({ name: 'prod', clusters: { mesh: { type: 'consul', ...keys } } });
const entry = (key: string, settings: object) => ({ configEntries: { [key]: settings } });
const specOf = (settings: object) => configEntries.parse({ 'any/one': settings })['any/one'];

test("an entry's own keys take any spelling and merge, and its users' keys and types stay as typed", () => {
  const folder = folderWith({
    'proxy.hcl': 'Kind = "proxy-defaults"\nMeshGateway { Mode = "local" }\nMode = "direct"',
    'base.yaml':
      'clusters: { mesh: { configEntries: { proxy-defaults/global: { Meta: { Team_Name: 1 } } } } }',
    'steward.yaml': `
      extends: base.yaml
      name: prod
      clusters:
        mesh:
          type: consul
          configEntries:
            proxy-defaults/global:
              from: proxy.hcl
              mesh_gateway: { mode: remote }
              meta: { other-key: true }
              config: { Some_Key: 5, quoted: "5", version: 1.10, on: true, word: no }
              request_headers: { Add: { X_Trace-ID: a } }`,
  });
  const { manifest, document } = loadManifest(join(folder, 'steward.yaml'));
  expect(manifest.clusters[0]).toHaveProperty('configEntries', {
    'proxy-defaults/global': {
      mode: 'direct',
      meshGateway: { mode: 'remote' },
      meta: { Team_Name: '1', 'other-key': 'true' },
      config: { Some_Key: 5, quoted: '5', version: '1.10', on: true, word: 'no' },
      requestHeaders: { add: { 'X_Trace-ID': 'a' } },
    },
  });
  expect(loadManifest(JSON.parse(JSON.stringify(document))).manifest).toEqual(manifest);
});

test.each([
  [entry('web', {}), /must be named KIND\/NAME/],
  [entry('proxy-defaults/web', {}), /must be named proxy-defaults\/global/],
  [entry('service-defaults/web', { Name: 'api' }), /name is not web/],
  [entry('service-defaults/web', { Kind: 'mesh' }), /kind is not service-defaults/],
  [entry('service-defaults/web', { Namespace: 'pay' }), /namespace is not that of its cluster/],
  [entry('service-defaults/web', { MeshGateway: {}, mesh_gateway: {} }), /given twice/],
  [entry('service-intentions/db', {}), /needs a source/],
  [entry('service-intentions/db', { sources: { name: 'web', action: 'alow' } }), /must be allow or deny/],
  [entry('service-intentions/db', { sources: { name: 'web' } }), /needs `action` or `permissions`/],
  [entry('service-intentions/db', { sources: ['web'] }), /as in { name: web, action: allow }/],
  [entry('service-resolver/web', { ConnectTimeout: 15 }), /`connectTimeout` of under 1ms/],
  [entry('service-router/web', { routes: { destination: { request_timeout: '30' } } }), /under 1ms/],
  [entry('service-defaults/web\u200B', {}), /invisible character/],
  [{ keys: { 'a\tb': { value: '' } } }, /invisible character/],
  [{ keys: { 'nomad-steward/_acl/0': { value: '' } } }, /where Steward keeps its records/],
  [{ keys: { 'a/../nomad-steward/_acl/0': { value: '' } } }, /no empty part/],
  [{ keys: { '/nomad-steward/_acl/0': { value: '' } } }, /no empty part/],
  [{ keys: { a: { value: 'é'.repeat(2 ** 18 + 1) } } }, /limit of 512 KiB/],
  [{ namespace: 'a', namespaces: { b: {} } }, /cluster with no `namespace`/],
])('refusal %#: %$', (keys, message) => {
  expect(() => load(keys)).toThrow(message);
});

test('S1: a deployment takes no private key that is written out, and follows the secrets that are named', () => {
  const keyed = (privateKey: unknown) => load(entry('inline-certificate/edge', { privateKey }));
  expect(keyed('-----BEGIN PRIVATE KEY-----\nabc').localSecrets).toHaveLength(1);
  expect(keyed('/etc/tls/edge.key').localSecrets).toEqual([]);
  const { manifest } = load({
    ...entry('inline-certificate/edge', { privateKey: { secret: 'edge' } }),
    keys: { a: { value: { secret: 'db' } } },
  });
  expect(aclSecrets(manifest.clusters[0]).map(({ secret }) => secret)).toEqual(['edge', 'db']);
});

test.each([
  [{ meshgateway: { mode: 'local' } }, { MeshGateway: { Mode: 'local' } }, []],
  [{ splits: { weight: 100 } }, { Namespace: 'pay', Splits: [{ Weight: 100, Namespace: 'pay' }] }, []],
  [{ splits: { namespace: 'default' } }, { Namespace: 'pay', Splits: [{ Namespace: 'pay' }] }, ['splits']],
  [{ retry: { onStatusCodes: 503 } }, { Retry: { OnStatusCodes: [503] } }, []],
  [{ check: { interval: '30s' } }, { Check: { Interval: 3e10 } }, []],
  [{ check: { enforcing_consecutive_5xx: 0 } }, {}, ['check.enforcingConsecutive5xx']],
  [{ header: { exact: 'false' } }, { Header: [{ Exact: '0' }] }, ['header']],
  [{ routes: [{ a: 1 }, { a: 2 }] }, { Routes: [{ A: 2 }, { A: 1 }] }, ['routes']],
  [{ subsets: { v1: {} } }, {}, ['subsets.v1']],
  [{ config: { a_b: false } }, { Config: { aB: false } }, ['config.a_b', 'config.aB']],
])('%j differs from the stored %j in %j', (declared, stored, fields) => {
  const found = compare(configEntries.kind, specOf(stored), specOf(declared));
  expect(found.map(({ field }) => field)).toEqual(fields);
});
