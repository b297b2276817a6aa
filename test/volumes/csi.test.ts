import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { importVolumes } from '../../lib/volumes/import.ts';
import { startCsiPlugin } from '../support/csi.ts';
import {
  api,
  apply,
  aws,
  deploy,
  followAdvice,
  leapingClock,
  leftBy,
  nomad,
  plan,
  runOver,
  tokenWith,
  until,
  useCluster,
  watch,
} from './cluster.ts';

useCluster([{}]);

let plugin: Awaited<ReturnType<typeof startCsiPlugin>>;
beforeAll(async () => {
  plugin = await startCsiPlugin(nomad);
});

const GiB = 2 ** 30;
const base = { pluginId: 'test-csi', capabilities: [{ accessMode: 'single-node-writer' }] };
const read = (id: string) => api('GET', `/v1/volume/csi/${encodeURIComponent(id)}`);
const callsFor = (name: string) => plugin.calls().filter((call) => (call.name ?? call.id) === name);

describe.concurrent('CSI volumes', () => {
  test('V5: a created volume reaches its plugin with every field, once', async () => {
    aws.secrets.createSecret({ Name: 'ceph', SecretString: '{"key": "canary-ceph"}' });
    const zone = [{ segments: { zone: 'a' } }];
    const csiVolumes = {
      'db[0]': {
        ...base,
        name: 'database',
        capacityMin: '1GiB',
        capacityMax: '5GiB',
        mountOptions: { fsType: 'xfs', mountFlags: ['noatime'] },
        secrets: { key: { secret: 'ceph', field: 'key' } },
        parameters: { tier: 'fast' },
        topologyRequest: { required: zone, preferred: zone },
        snapshotId: 'snap-1',
      },
      'a "copy"?': { ...base, cloneId: 'disk-database' },
    };
    const first = await apply({ csiVolumes });
    expect(first.failures).toEqual([]);
    expect(first.events).toHaveLength(2);
    expect(callsFor('database')).toMatchObject([
      {
        method: 'CreateVolume',
        capacity: { min: GiB, max: 5 * GiB },
        access: [{ mount: { fsType: 'xfs', flags: ['noatime'] } }],
        secrets: { key: 'canary-ceph' },
        parameters: { tier: 'fast' },
        topologies: { required: zone, preferred: zone },
        source: { snapshot: { id: 'snap-1' } },
      },
    ]);
    expect(callsFor('a "copy"?')).toMatchObject([{ source: { volume: { id: 'disk-database' } } }]);

    const proxy = await watch();
    expect((await apply({ address: proxy.address, csiVolumes })).changes).toEqual([]);
    expect(proxy.writes()).toEqual([]);
  });

  test('a registered volume takes a new secret, new mount flags and a new context', async () => {
    aws.secrets.createSecret({ Name: 'nfs', SecretString: 'canary-one' });
    const share = {
      ...base,
      externalId: 'fs-1',
      context: { tls: 'no' },
      secrets: { password: { secret: 'nfs' } },
      mountOptions: { mountFlags: ['ro'] },
    };
    const first = await apply({ csiVolumes: { share } });
    aws.secrets.putSecretValue({ SecretId: 'nfs', SecretString: 'canary-two' });
    const csiVolumes = { share: { ...share, context: { tls: 'yes' }, mountOptions: { mountFlags: ['rw'] } } };
    const proxy = await watch();
    const second = await apply({ address: proxy.address, csiVolumes });

    expect(second.changes[0].fields.map(({ field }) => field)).toEqual([
      'context.tls',
      'secrets',
      'mountOptions.mountFlags',
    ]);
    expect(proxy.writes()[0].body).toContain('"MountFlags":["rw"]');
    expect(callsFor('fs-1')).toMatchObject([
      { secrets: { password: 'canary-one' }, context: { tls: 'no' } },
      {
        secrets: { password: 'canary-two' },
        context: { tls: 'yes' },
      },
    ]);
    expect((await plan({ csiVolumes })).changes).toEqual([]);
    const records = await Promise.all(
      (await api('GET', '/v1/vars')).map(({ Path }) => api('GET', `/v1/var/${Path}`)),
    );
    expect(JSON.stringify([first, second, records])).not.toContain('canary');
  });

  test('S1: a value of the context may come from a secret, and is never shown', async () => {
    aws.secrets.createSecret({ Name: 'nas', SecretString: 'canary-first' });
    const withContext = (context?: object) => ({
      csiVolumes: { nas: { ...base, externalId: 'fs-3', context } },
    });
    const referring = withContext({ server: { secret: 'nas' }, share: '/media' });
    const reports = [await apply(referring)];
    aws.secrets.putSecretValue({ SecretId: 'nas', SecretString: 'canary-second' });
    reports.push(await apply(referring));
    expect((await read('nas')).Context).toEqual({ server: 'canary-second', share: '/media' });
    expect((await plan(referring)).changes).toEqual([]);
    reports.push(await apply(withContext({ server: 'plain' })));
    expect(reports.map(({ changes }) => changes[0].outcome)).toEqual(['applied', 'applied', 'applied']);
    expect(JSON.stringify(reports)).not.toContain('canary');

    expect(await plan(withContext())).toMatchObject({ changes: [], warnings: [] });
    expect((await plan(withContext({}))).warnings).toEqual([expect.stringContaining('Nomad cannot clear')]);
    await api('PUT', '/v1/volume/csi/nas', { Volumes: [{ ...(await read('nas')), Context: {} }] });
    expect((await read('nas')).Context).toEqual({ server: 'plain' });
  });

  test('it grows in place, keeps the context of its plugin, and a refused resize fails again', async () => {
    const sized = (capacityMin: string, keys = {}) => ({
      csiVolumes: { growing: { ...base, capacityMin, ...keys } },
    });
    await apply(sized('1GiB'));
    expect((await apply(sized('2GiB'))).failures).toEqual([]);
    expect(await read('growing')).toMatchObject({ Capacity: 2 * GiB, Context: { by: 'plugin' } });
    for (const report of [await apply(sized('1TiB')), await apply(sized('1TiB'))])
      expect(report.failures).toMatchObject([{ message: expect.stringContaining('no room') }]);

    for (const [keys, reason] of [
      [{ capacityMax: '1GiB' }, 'already holds 2GiB'],
      [{ name: 'other' }, '`name` cannot change'],
      [{ externalId: 'other' }, '`externalId` cannot change'],
      [{ parameters: { tier: 'slow' } }, '`parameters.tier` cannot change'],
    ] as const) {
      expect((await plan(sized('1GiB', keys))).changes[0].blocked).toContain(reason);
    }
  });

  test('V1: a lost reply at each write leaves one volume', async () => {
    const proxy = await watch();
    const seen = new Set<string>();
    proxy.onCall = ({ method, path }) =>
      method === 'GET' || seen.size === seen.add(path).size ? 'pass' : 'lose';
    const keys = { address: proxy.address, csiVolumes: { lost: { ...base, secrets: { key: 'literal' } } } };
    expect((await apply(keys)).failures).toEqual([]);
    expect([seen.size, callsFor('lost').length, (await plan(keys)).changes]).toEqual([2, 1, []]);
  });

  test("S1, S2: a plugin's refusal stops no other volume, and never shows a secret", async () => {
    const refused = { ...base, parameters: { refuse: 'yes' }, secrets: { key: 'canary-echo' } };
    const csiVolumes = { refused, orphan: { ...base, pluginId: 'absent' }, fine: base };
    const report = await apply({ csiVolumes }, { clock: leapingClock() });
    expect(report.changes.map(({ outcome }) => outcome)).toEqual(['failed', 'failed', 'applied']);
    expect(JSON.stringify(report)).toContain('cannot log in');
    expect(JSON.stringify(report)).not.toContain('canary');
  });

  test('V3: the documented policy is enough, and neither a release nor pruning destroys storage', async () => {
    const rules = readFileSync(packagePath('examples/policies/csi-volumes.hcl'), 'utf8');
    aws.secrets.createSecret({ Name: 'narrow', SecretString: await tokenWith(rules) });
    const csiVolumes = { lasting: { ...base, mountOptions: { mountFlags: ['ro'] } } };
    const steward = deploy('prod', { volumeCredential: { secret: 'narrow' }, csiVolumes });
    const lasting = { volume: 'lasting' };
    expect(await steward.deliver([steward.request(lasting), steward.release(lasting)])).toEqual([]);
    expect(await steward.invoke({ prune: true })).toMatchObject({ changes: [] });
    await apply({ prune: true, csiVolumes: { successor: base } });

    expect(steward.published('Ready')).toMatchObject([{ volumeId: 'lasting' }]);
    expect(steward.published('Failed')).toMatchObject([{ error: { code: 'forbidden' } }]);
    expect(await read('lasting')).toMatchObject({ Schedulable: true });
    expect(plugin.calls().filter(({ method }) => method === 'DeleteVolume')).toEqual([]);
  });

  test('flags and secrets that someone else gave a volume are not cleared', async () => {
    const RequestedCapabilities = [{ AccessMode: 'single-node-writer', AttachmentMode: 'file-system' }];
    const volume = { ID: 'manual', PluginID: 'test-csi', ExternalID: 'fs-2', RequestedCapabilities };
    await api('PUT', '/v1/volume/csi/manual', {
      Volumes: [{ ...volume, MountOptions: { MountFlags: ['ro'] } }],
    });
    const manual = { ...base, externalId: 'fs-2', context: { a: 'b' } };
    expect((await plan({ csiVolumes: { manual } })).changes[0].blocked).toContain('Declare its `mountFlags`');
    const declared = { ...manual, mountOptions: { mountFlags: ['ro'] } };
    expect((await apply({ csiVolumes: { manual: declared } })).changes[0].blocked).toContain(
      'Declare its `secrets`',
    );
    expect((await apply({ csiVolumes: { manual: { ...declared, secrets: {} } } })).failures).toEqual([]);
  });

  test('two volumes never get one disk by having one name', async () => {
    await api('POST', '/v1/namespace/trial', { Name: 'trial' });
    const real = { ...base, id: 'records' };
    const trial = { ...real, namespace: 'trial' };
    await expect(plan({ csiVolumes: { real, trial } })).rejects.toThrow(/both one disk. Set another `name`/);
    await apply({ csiVolumes: { real } });
    expect((await apply({ csiVolumes: { trial } })).changes[0].blocked).toContain('both would be one disk');
    expect((await apply({ csiVolumes: { trial: { ...trial, name: 'trial' } } })).failures).toEqual([]);
  });
});

test('V3: after a rename, the command in the plan for the old volume spares the storage of both', async () => {
  const efs = { ...base, externalId: 'fs-renamed' };
  await apply({ csiVolumes: { uploads: efs } }, {}, 'renaming');
  const renamed = { csiVolumes: { 'uploads-2': efs } };
  await apply(renamed, {}, 'renaming');
  await followAdvice((await leftBy('renaming', renamed)).uploads);
  expect(callsFor('fs-renamed').map(({ method }) => method)).not.toContain('DeleteVolume');
  expect(await leftBy('renaming', renamed)).toEqual({});
  expect(await read('uploads-2')).toMatchObject({ Schedulable: true });
});

test('what is imported by another manifest plans no change', async () => {
  const run = runOver({});
  const imported = await importVolumes(run, run.manifest.clusters[0] as any);
  expect(imported.csiVolumes['db[0]']).toMatchObject({ name: 'database', externalId: 'disk-database' });
  expect(run.logs).toContainEqual(expect.stringContaining('db[0] has mount flags'));
  expect(await apply(imported, {}, 'imported')).toMatchObject({ changes: [], failures: [] });
});

test('V5: a volume whose plugin is gone is not ready', async () => {
  await api('DELETE', '/v1/job/test-csi');
  await until(async () => expect((await read('fine')).Schedulable).toBe(false));
  const { failures, events } = await apply({ csiVolumes: { fine: base } }, { clock: leapingClock() });
  expect([failures, events]).toMatchObject([[{ code: 'not-ready' }], []]);
});
