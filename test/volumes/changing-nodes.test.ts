import { existsSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { showVolumes } from '../../cli/demo/volumes.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { reportOf } from '../../lib/reconcile/result.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';
import {
  api,
  apply,
  aws,
  claim,
  createByHand,
  deploy,
  directory,
  fileIn,
  launch,
  manifestWith,
  nomad,
  placesOf,
  plan,
  runOver,
  terminate,
  until,
  useCluster,
  volumesNamed,
  watch,
} from './cluster.ts';

useCluster([]);

/** Each test has nodes of its own to stop, in a pool of its own. */
const joinPool = (nodePool: string, name: string) =>
  nomad.addClient({ name, nodePool, meta: { instance: `i-${name}` } });
const mkdirIn = (nodePool: string, keys = {}) => ({ pluginId: 'mkdir', nodePool, ...keys });
const purge = ({ nodeId }) => api('PUT', `/v1/node/${nodeId}/purge`);

describe.concurrent('nodes that come and go', () => {
  test('V3: a node that is merely down keeps its volumes and its place', async () => {
    const node = await joinPool('down', 'down');
    await joinPool('down', 'spare');
    const volumes = { steady: mkdirIn('down'), lent: mkdirIn('down', { onDemand: true, releasable: true }) };
    const steward = deploy('down', { volumes, forgetLostNodes: true });
    const lent = { volume: 'lent', id: 'x' };
    await steward.deliver([launch('i-down'), steward.request(lent)]);
    const files = [await fileIn('steady'), await fileIn('lent-x')];

    await node.kill();
    await until(async () => expect((await api('GET', `/v1/node/${node.nodeId}`)).Status).toBe('down'));
    const events = [terminate('i-down'), launch('i-spare'), steward.request(lent), steward.release(lent)];
    expect(await steward.deliver(events)).toEqual([2, 3]);
    const { changes, warnings } = await steward.invoke({ prune: true });
    expect(changes).toEqual([]);
    expect(warnings[0]).toMatch(/steady on down .* keeps its place while the node is down/);

    await node.restart();
    await until(async () => expect(await placesOf('steady')).toEqual(['down']));
    expect(files.map(existsSync)).toEqual([true, true]);
  });

  test('V2: a replacement gets its volumes though its event comes first, and only our lost records go', async () => {
    const old = await joinPool('default', 'old');
    const volumes = {
      moving: mkdirIn('default', {
        whenNodeLost: 'replace',
        constraints: { attribute: '${meta.instance}', operator: 'is_set' },
      }),
    };
    const keys = {
      volumes: { ...volumes, guest: mkdirIn('default', { onDemand: true, whenNodeLost: 'replace' }) },
    };
    const steward = deploy('prod', { ...keys, forgetLostNodes: true });
    for (const Name of ['unrelated', 'guest-by-hand']) await createByHand({ Name, NodeID: old.nodeId });
    await steward.deliver([
      launch('i-old'),
      steward.request({ volume: 'guest', id: 'x', node: { name: 'old' } }),
    ]);
    const stop = await claim('moving', { Sticky: true });
    await stop();
    await old.kill();
    await purge(old);

    const unforgetting = await plan(keys);
    expect(unforgetting.changes.filter(({ action }) => action === 'delete')).toEqual([]);
    expect(unforgetting.warnings).toEqual([
      expect.stringMatching(/moving on lost node .* Set `forgetLostNodes`/),
      expect.stringMatching(/guest-x on lost node/),
      expect.stringMatching(/sticky claim on a host volume moving .* -- nomad volume claim delete/),
    ]);

    expect(await steward.deliver([launch('i-new')])).toEqual([0]);
    await joinPool('default', 'new');
    // Nothing would wake the job if its claim went after the new volume had come.
    const proxy = await watch();
    proxy.onCall = ({ path }) =>
      path.startsWith('/v1/volumes/claim/') ? { status: 500, body: 'no' } : 'pass';
    const { changes } = await apply({ volumes, address: proxy.address, forgetLostNodes: true });
    expect(changes).toContainEqual(expect.objectContaining({ action: 'create', outcome: 'skipped' }));
    expect(await steward.deliver([launch('i-new'), terminate('i-old')])).toEqual([]);
    expect(await placesOf('moving')).toEqual(['new']);
    expect(
      steward
        .published('Removed')
        .map(({ name }): string => name)
        .toSorted(),
    ).toEqual(['guest-x', 'moving']);
    for (const name of ['unrelated', 'guest-by-hand']) expect(await volumesNamed(name)).toHaveLength(1);
    expect(steward.published('Failed')).toEqual([]);
  });

  test('V3: a lost node that comes back before the plan is applied keeps its data', async () => {
    const node = await joinPool('back', 'back');
    const keys = { volumes: { returning: mkdirIn('back', { count: 'all' }) }, forgetLostNodes: true };
    await apply(keys);
    const file = await fileIn('returning');
    await node.kill();
    await purge(node);
    const run = runOver(keys);
    const forgetting = await planVolumes(run, {});
    await node.restart();
    expect(reportOf(await applyPlan(run, forgetting))).toMatchObject({
      changes: [{ action: 'delete', outcome: 'failed' }],
      failures: [{ code: 'conflict' }],
    });
    expect(existsSync(file)).toBe(true);
  });

  test('a name that only the node still knows is a conflict of its own, and nothing moves', async () => {
    await joinPool('ghost', 'elder');
    const node = await joinPool('ghost', 'haunted');
    const { ID } = await createByHand({ Name: 'ghost', NodeID: node.nodeId });
    await node.kill();
    await until(() => api('DELETE', `/v1/volume/host/${ID}?force=true`));
    await node.restart();
    await until(async () =>
      expect((await api('GET', `/v1/node/${node.nodeId}`)).HostVolumes).toHaveProperty('ghost'),
    );

    expect((await apply({ volumes: { ghost: mkdirIn('ghost') } })).failures).toMatchObject([
      { code: 'name-conflict', subject: expect.stringContaining('ghost on haunted') },
    ]);
    expect(await volumesNamed('ghost')).toEqual([]);
  });

  test('V5: a volume that its node has lost is a failure until it can be registered again', async () => {
    const node = await joinPool('healing', 'healing');
    const hostPath = directory('healing');
    const keys = { volumes: { healing: { hostPath, nodePool: 'healing' } } };
    await apply(keys);
    const [{ ID }] = await volumesNamed('healing');
    rmSync(hostPath, { recursive: true });
    await node.restart();
    await until(async () => expect((await plan(keys)).changes[0].fields[0].before).toBe('unavailable'));
    expect((await apply(keys)).failures).toMatchObject([{ code: 'path-missing' }]);

    directory('healing');
    expect((await apply(keys)).failures).toEqual([]);
    expect(await volumesNamed('healing')).toMatchObject([{ ID, State: 'ready' }]);
    expect((await plan(keys)).changes).toEqual([]);
  });

  test('V1: runs that see different nodes pick the same ones, and pass over a drained node', async () => {
    const drained = await joinPool('growing', 'drained');
    await api('PUT', `/v1/node/${drained.nodeId}/drain`, { DrainSpec: { Deadline: -1 } });
    await joinPool('growing', 'first');
    const names = Array.from({ length: 12 }, (_, index) => `agreed-${index}`);
    const keys = { volumes: Object.fromEntries(names.map((name) => [name, mkdirIn('growing')])) };
    const run = runOver(keys);
    const before = await planVolumes(run, {});
    await joinPool('growing', 'second');
    const after = await planVolumes(run, {});

    const reports = await Promise.all([before, after].map((one) => applyPlan(run, one).then(reportOf)));
    expect(reports.flatMap(({ failures }) => failures)).toEqual([]);
    for (const name of names) expect(await placesOf(name)).toEqual(['first']);
  });

  test('the demo sees what it tells', async () => {
    const shown: string[] = [];
    const clusters = { nomad: manifestWith({}).clusters.apps, consul: undefined };
    await showVolumes({
      nomad,
      aws,
      consul: undefined,
      clusters,
      say: () => {},
      show: (text) => shown.push(text),
    });
    expect(shown).toHaveLength(4);
  });
});
