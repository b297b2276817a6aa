import { statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { importVolumes } from '../../lib/volumes/import.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';
import {
  api,
  apply,
  claim,
  createByHand,
  directory,
  leapingClock,
  nomad,
  pathFor,
  placesOf,
  plan,
  runOver,
  tokenWith,
  until,
  useCluster,
  volumeCredential,
  volumesNamed,
  watch,
} from './cluster.ts';

useCluster([
  { name: 'a', meta: { rack: '9', tags: 'ssd, nvme', release: '1.10.0', 'odd/key': '/x "y"', twin: '9' } },
  { name: 'b', meta: { rack: '10', tags: 'hdd', release: '1.11.0-beta.2', twin: '11' } },
  {
    name: 'c',
    nodePool: 'storage',
    meta: { rack: 'r1', release: 'v2.0', blank: '' },
    config: 'client {\n node_class = "big"\n host_volume "fixed" {\n path = "/usr"\n read_only = true\n }\n}',
  },
]);

const mkdir = { pluginId: 'mkdir' };
const idOf = (name: string) => nomad.clients.find((client) => client.name === name)!.nodeId;
const blockedBy = async (volumes: object) => (await plan({ volumes })).changes.map(({ blocked }) => blocked);

describe.concurrent('host volumes', () => {
  test('V5: every field is written, success means ready, and an unchanged volume is not written', async () => {
    await api('POST', '/v1/namespace/payments', { Name: 'payments' });
    const proxy = await watch();
    const capabilities = [
      { accessMode: 'single-node-single-writer' },
      { accessMode: 'single-node-reader-only' },
    ];
    const registered = {
      ...mkdir,
      name: 'pgdata',
      namespace: 'payments',
      hostPath: directory('pgdata'),
      capacity: '1GiB',
      nodePool: 'storage',
      count: 'all',
      capabilities,
    };
    const created = {
      ...mkdir,
      nodeId: idOf('b').slice(0, 7),
      capacityMin: '1G',
      capacityMax: '2G',
      parameters: { mode: '0750' },
    };
    const first = await apply({ volumes: { registered, created } });

    expect(first.failures).toEqual([]);
    expect(await volumesNamed('pgdata')).toMatchObject([
      {
        State: 'ready',
        Namespace: 'payments',
        NodeID: idOf('c'),
        PluginID: '',
        HostPath: pathFor('pgdata'),
        CapacityBytes: 2 ** 30,
        RequestedCapabilities: capabilities.map(({ accessMode }) => ({ AccessMode: accessMode })),
      },
    ]);
    const [volume] = await volumesNamed('created');
    expect(volume).toMatchObject({ State: 'ready', NodeID: idOf('b'), RequestedCapacityMaxBytes: 2e9 });
    expect(statSync(volume.HostPath).mode & 0o777).toBe(0o750);
    expect(first.events).toContainEqual({
      type: 'Volume Ready',
      detail: {
        cluster: 'apps',
        volume: 'created',
        name: 'created',
        namespace: 'default',
        volumeId: volume.ID,
        nodeId: idOf('b'),
      },
    });

    const respelt = { ...registered, capacity: '1.0 GiB', capabilities: capabilities.toReversed() };
    const second = await apply({ address: proxy.address, volumes: { registered: respelt, created } });
    expect(second).toEqual({ changes: [], warnings: [], failures: [], events: [] });
    expect(proxy.writes()).toEqual([]);
  });

  test('a change is made in place, unless Nomad forbids it or a claim blocks it', async () => {
    const volume = { hostPath: directory('before'), nodeId: idOf('a'), capacity: '2GiB' };
    await apply({ volumes: { changing: volume } });
    const [{ ID }] = await volumesNamed('changing');
    const moved = { ...volume, hostPath: directory('after') };
    expect((await apply({ volumes: { changing: moved } })).changes).toMatchObject([
      {
        outcome: 'applied',
        fields: [{ field: 'hostPath', before: pathFor('before'), after: pathFor('after') }],
      },
    ]);
    expect(await volumesNamed('changing')).toMatchObject([{ ID, HostPath: pathFor('after') }]);

    for (const [change, reason] of [
      [{ nodeId: idOf('b') }, '`nodeId` cannot change'],
      [{ nodeId: null, nodePool: 'storage' }, '`nodePool` cannot change'],
      [{ namespace: 'other' }, '`namespace` cannot change'],
      [{ hostPath: null, capacity: null, ...mkdir }, 'leave the data behind'],
      [{ capacityMax: '1GiB' }, 'already holds 2GiB'],
    ] as const) {
      expect(await blockedBy({ changing: { ...moved, ...change } })).toEqual([
        expect.stringContaining(reason),
      ]);
    }
    await claim('changing');
    expect(await blockedBy({ changing: volume })).toEqual([
      expect.stringContaining('claimed by the allocation'),
    ]);
  });

  test('a resize that is refused fails again on the next run', async () => {
    const volume = { ...mkdir, capacityMin: '1GiB', capacityMax: '1GiB' };
    await apply({ volumes: { resized: volume } });
    const proxy = await watch();
    proxy.onCall = ({ method }) => (method === 'PUT' ? { status: 500, body: 'no space left' } : 'pass');
    const larger = { address: proxy.address, volumes: { resized: { ...volume, capacityMax: '2GiB' } } };
    for (const report of [await apply(larger), await apply(larger)])
      expect(report.failures).toMatchObject([{ message: expect.stringContaining('no space left') }]);
  });

  test.for([
    ['${meta.rack}', '=', '9'],
    ['${meta.rack}', 'is', '${meta.twin}'],
    ['${meta.tags}', '!=', 'hdd'],
    ['${meta.blank}', 'not', '${meta.none}'],
    ['${meta.rack}', '<', '10'],
    ['${meta.rack}', '>=', '9.5'],
    ['${meta.rack}', '<=', '${meta.twin}'],
    ['${meta.blank}', 'is_set', ''],
    ['${meta.tags}', 'is_not_set', ''],
    ['${meta.tags}', 'set_contains', 'nvme,ssd'],
    ['${meta.tags}', 'set_contains_all', 'ssd,hdd'],
    ['${meta.tags}', 'set_contains_any', 'hdd, nvme'],
    ['${meta.rack}', 'regexp', '(?i)\\AR[[:digit:]]\\z'],
    ['${meta.odd/key}', 'regexp', '/x "'],
    ['${node.unique.name}', 'regexp', '^[ab]$'],
    ['${attr.kernel.name}', 'regexp', '.'],
    ['${node.class}', '=', 'big'],
    ['${node.pool}', '==', 'default'],
    ['${meta.release}', 'version', '>= 1.10'],
    ['${meta.release}', 'version', '~> 1.9'],
    ['${meta.release}', 'version', '~> 1.9.0'],
    ['${meta.release}', 'version', '> 1.11.0-beta.1, != 2'],
    ['${meta.release}', 'version', '< 1.11.0-beta.10'],
    ['${meta.release}', 'semver', '>= 1.10.1, < 2.0.0'],
    ['${meta.release}', 'semver', '< 1.11.0-rc'],
  ])(
    "%s %s %s selects the nodes that Nomad's placement does",
    async ([attribute, operator, value], { task }) => {
      const Constraints = [{ LTarget: attribute, Operand: operator, RTarget: value }];
      const placed: string[] = [];
      // Each call takes one more node, until none is left.
      await expect(async () => {
        for (;;) placed.push((await createByHand({ Name: `nomad-${task.id}`, Constraints })).NodeID);
      }).rejects.toThrow('no node meets constraints');

      const volumes = { selected: { ...mkdir, count: 'all', constraints: { attribute, operator, value } } };
      const { changes, failures } = await plan({ volumes });
      expect(failures).toEqual([]);
      expect(changes.map(({ name }) => /\((\w+)\)/.exec(name)![1]).toSorted()).toEqual(
        placed.map((id) => id.slice(0, 8)).toSorted(),
      );
    },
  );

  test('only the mark is stored, since Nomad 2.0.1 checks stored constraints at each update', async () => {
    await apply({
      volumes: { marked: { ...mkdir, constraints: { attribute: '${meta.rack}', value: '9' } } },
    });
    expect(await volumesNamed('marked')).toMatchObject([
      { Constraints: [{ LTarget: '${meta.nomad-steward}' }] },
    ]);
  });

  test('a namespace that does not exist blocks the plan, unless the manifest will make it', async () => {
    const volumes = { homeless: { ...mkdir, namespace: 'typo' } };
    const csiVolumes = {
      share: { pluginId: 'nfs', namespace: 'typo', capabilities: { accessMode: 'single-node-writer' } },
    };
    const blocked = { blocked: expect.stringContaining('The namespace typo does not exist') };
    expect((await plan({ volumes, csiVolumes })).changes).toMatchObject([blocked, blocked]);
    expect((await plan({ volumes, credential: await volumeCredential() })).changes).toMatchObject([blocked]);
    expect((await plan({ volumes, namespaces: { typo: {} } })).changes).toMatchObject([
      { outcome: 'planned' },
    ]);
  });

  test('names with brackets, quotes and slashes stay text', async () => {
    const names = ['db[0]', '/prod/x', 'prod/x', 'a" or Name != "b', '../nodes?x=1&y#z', '`%2F\\'];
    const volumes = Object.fromEntries(names.map((name) => [name, mkdir]));
    expect((await apply({ volumes })).failures).toEqual([]);
    for (const name of names) expect(await placesOf(name)).toEqual(['a']);
    expect((await plan({ volumes })).changes).toEqual([]);
  });

  test('a volume made by hand is adopted on a node that matches, and ignored elsewhere', async () => {
    await createByHand({ Name: 'adopted', NodeID: idOf('b') });
    await createByHand({ Name: 'adopted', NodeID: idOf('c') });
    const { failures, warnings } = await apply({ volumes: { adopted: { ...mkdir, nodePool: 'default' } } });
    expect([...failures, ...warnings]).toEqual([]);
    await until(async () => expect(await placesOf('adopted')).toEqual(['b', 'c']));
  });

  test('V3: a smaller count deletes nothing', async () => {
    await apply({ volumes: { shrunk: { ...mkdir, count: 2 } } });
    const { changes, warnings } = await apply({ volumes: { shrunk: mkdir } });
    expect(changes).toEqual([]);
    expect(warnings).toEqual([expect.stringContaining('is on 2 nodes, not 1')]);
    expect(await placesOf('shrunk')).toEqual(['a', 'b']);
  });

  test('V1: a plan that waited makes no second volume when its place has been filled', async () => {
    const run = runOver({ volumes: { waited: mkdir } });
    const waiting = await planVolumes(run, {});
    await apply({ volumes: { waited: { ...mkdir, nodeId: idOf('c') } } });
    expect((await applyPlan(run, waiting)).failures).toMatchObject([{ code: 'conflict' }]);
    expect(await volumesNamed('waited')).toHaveLength(1);
  });

  test('V1: runs that disagree and write at the same moment fail, and neither deletes', async () => {
    const proxy = await watch();
    proxy.onCall = async ({ method }) => {
      if (method !== 'PUT') return 'pass' as const;
      await until(() => expect(proxy.writes()).toHaveLength(2));
      return 'pass' as const;
    };
    const on = (node: string) => ({
      address: proxy.address,
      volumes: { split: { ...mkdir, nodeId: idOf(node) } },
    });
    const reports = await Promise.all([apply(on('a')), apply(on('b'))]);
    expect(reports.flatMap(({ failures }) => failures)[0]).toMatchObject({ code: 'surplus' });
    expect(await placesOf('split')).toEqual(['a', 'b']);
  });

  test('S2: a bad volume stops no other, and is named with its node', async () => {
    const volumes = {
      unmounted: { hostPath: pathFor('unmounted') },
      unplaced: { pluginId: 'lvm' },
      unparsed: { ...mkdir, constraints: { attribute: '${meta.rack}', operator: 'regexp', value: '(' } },
      fixed: { ...mkdir, nodePool: 'storage' },
      twin: mkdir,
      namesake: { ...mkdir, name: 'twin' },
      good: mkdir,
    };
    const { failures } = await apply({ volumes });
    expect(failures.map(({ subject, code }) => `${code} ${subject.replace(/ \(.*/, '')}`).toSorted()).toEqual(
      [
        'ambiguous apps: host volume twin',
        'blocked apps: host volume fixed on c',
        'blocked apps: host volume unplaced',
        'path-missing apps: host volume unmounted on a',
        'rejected apps: host volume unparsed',
      ],
    );
    expect(await placesOf('good')).toEqual(['a']);
  });

  test('a credential that cannot read volumes is an error, not an empty list', async () => {
    const credential = await tokenWith('node { policy = "read" }');
    const report = await plan({ credential, volumes: { unread: mkdir } });
    expect(report).toMatchObject({ changes: [], failures: [{ code: 'denied' }] });
    const run = runOver({ credential });
    await expect(importVolumes(run, run.manifest.clusters[0] as any)).rejects.toMatchObject({
      code: 'denied',
    });
  });

  test('S2: a namespace that cannot be read stops no other', async () => {
    const credential = await tokenWith(
      'node { policy = "read" }\nnamespace "default" { capabilities = ["host-volume-write"] }',
    );
    const keys = { credential, volumes: { near: mkdir, far: { ...mkdir, namespace: 'far' } } };
    expect((await apply(keys)).failures).toMatchObject([
      { code: 'denied', subject: 'apps: host volumes in far' },
    ]);
    expect(await placesOf('near')).toEqual(['a']);
    expect((await plan(keys)).changes).toEqual([]);
  });

  test('V5, S3: a volume that is still pending is a failure, and the next run waits for it', async () => {
    const proxy = await watch();
    const keys = { address: proxy.address, volumes: { slow: mkdir } };
    // A node takes seconds to report a volume, and may be about to. This one seems never to.
    proxy.onCall = async ({ method, path }) => {
      if (method !== 'GET' || !path.startsWith('/v1/volume')) return 'pass';
      return { status: 200, body: JSON.stringify(await api('GET', path)).replaceAll('"ready"', '"pending"') };
    };
    for (const action of ['create', 'update']) {
      expect(await apply(keys, { clock: leapingClock() })).toMatchObject({
        changes: [{ action, outcome: 'failed' }],
        failures: [{ code: 'not-ready', subject: expect.stringContaining('slow on a') }],
        events: [],
      });
    }
    expect(proxy.writes()).toHaveLength(1);
  });
});

test('what is imported plans no change', async () => {
  await createByHand({ Name: 'varied', NodeID: idOf('a'), Parameters: { mode: '0700' } });
  await createByHand({ Name: 'varied', NodeID: idOf('b') });
  await createByHand({ Name: 'varied', NodeID: idOf('c') });
  await until(async () => expect(await placesOf('varied')).toEqual(['a', 'b', 'c']));
  const run = runOver({});
  const imported = await importVolumes(run, run.manifest.clusters[0] as any);
  expect([imported.volumes.varied, imported.volumes['varied-2']]).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ nodeId: idOf('a'), parameters: { mode: '0700' } }),
      expect.objectContaining({ count: 'all' }),
    ]),
  );
  expect(await plan(imported)).toEqual({ changes: [], warnings: [], failures: [] });
});
