import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { outgoingEvents } from '../../events/outgoing.ts';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { MINUTE } from '../../lib/core/clock.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import {
  api,
  apply,
  aws,
  claim,
  createByHand,
  deploy,
  directory,
  documentedCredential,
  fileIn,
  launch,
  nomad,
  pathFor,
  placesOf,
  terminate,
  until,
  useCluster,
  volumesNamed,
  watch,
} from './cluster.ts';

useCluster([
  { name: 'a', meta: { instance: 'i-a' } },
  { name: 'b', meta: { instance: 'i-b' } },
  { name: 'c', meta: { instance: 'i-0123456789abcdef0' }, nodePool: 'storage' },
]);

const LATE = 16 * MINUTE;
const mkdir = { pluginId: 'mkdir' };
const onDemand = { ...mkdir, onDemand: true, releasable: true, capacityMin: '1GiB', capacityMax: '50GiB' };
const times = <T>(count: number, item: T): T[] => Array.from({ length: count }, () => item);
const codes = (failures: any[]): string[] => failures.map(({ error }): string => error.code);

const everyCount = (name: string) => ({
  volumes: {
    [`${name}-1`]: mkdir,
    [`${name}-2`]: { hostPath: directory(name), count: 2 },
    [`${name}-all`]: { ...mkdir, count: 'all' },
  },
});

async function expectEveryCount(name: string) {
  const places = await Promise.all(['1', '2', 'all'].map((count) => placesOf(`${name}-${count}`)));
  expect(places).toEqual([['a'], ['a', 'b'], ['a', 'b', 'c']]);
}

/** Lets no write through until several runs have planned, so that they race. Steward waits 20 s for a reply. */
function holdWrites(proxy: Awaited<ReturnType<typeof watch>>, count: number) {
  proxy.onCall = async ({ method }) => {
    if (method !== 'PUT') return 'pass';
    await vi.waitUntil(() => proxy.writes().length >= count, 15_000).catch(() => {});
    return 'pass';
  };
}

describe.concurrent('instance events', () => {
  test('V5: a job claims a volume that an event provisioned, and a rerun writes nothing', async () => {
    const proxy = await watch();
    const steward = deploy('claimed', { address: proxy.address, volumes: { claimed: mkdir } });
    expect(await steward.deliver([launch('i-a')])).toEqual([]);
    await claim('claimed');
    expect((await volumesNamed('claimed'))[0].Allocations).toHaveLength(1);

    proxy.reset();
    expect(await steward.deliver([launch('i-a')])).toEqual([]);
    expect(await steward.invoke({})).toMatchObject({ changes: [], failures: [] });
    expect(proxy.writes()).toEqual([]);
    expect(
      steward.published('Ready').map((detail) => outgoingEvents['Volume Ready'].parse(detail)),
    ).toHaveLength(1);
  });

  test('V1: the same event ten times, and ten times in a batch', async () => {
    const steward = deploy('repeated', everyCount('repeated'));
    expect(await steward.deliver(times(10, launch('i-b')))).toEqual([]);
    for (const event of times(10, launch('i-b'))) expect(await steward.deliver([event])).toEqual([]);
    await expectEveryCount('repeated');
    expect(steward.published('Ready')).toHaveLength(6);
  });

  test('V1: ten events at once', async () => {
    const proxy = await watch();
    holdWrites(proxy, 12);
    const steward = deploy('racing', { address: proxy.address, ...everyCount('racing') });
    const kept = await Promise.all(times(10, launch('i-b')).map((event) => steward.deliver([event])));
    expect(kept.flat()).toEqual([]);
    await expectEveryCount('racing');
    expect(steward.published('Failed')).toEqual([]);
  });

  test('V1: a terminate before its launch', async () => {
    const steward = deploy('reversed', everyCount('reversed'));
    expect(await steward.deliver([terminate('i-a')])).toEqual([]);
    expect(await steward.deliver([launch('i-a')])).toEqual([]);
    await expectEveryCount('reversed');
  });

  test('an instance that is not a node is retried for 15 minutes, and raises no alarm', async () => {
    const steward = deploy('stranger', { volumes: { stranger: { pluginId: 'missing' } } });
    const state = (name: string) => ({
      'detail-type': 'EC2 Instance State-change Notification',
      detail: { 'instance-id': 'i-x', state: name },
    });
    const events = [
      launch('i-x'),
      state('running'),
      launch('x" or ID != "'),
      state('stopping'),
      terminate('i-x'),
    ];
    expect(await steward.deliver(events, 14 * MINUTE)).toEqual([0, 1, 2]);
    expect(await steward.deliver(events, LATE)).toEqual([]);
    expect(steward.published('Failed')).toEqual([]);
    const { visibilityTimeout, maxReceiveCount, quickTries, giveUpAfter } = VOLUME_QUEUE;
    expect(visibilityTimeout * (maxReceiveCount - quickTries - 1)).toBeGreaterThan(giveUpAfter);
  });

  test('V2: an event that waits for its node comes again soon, until its quick tries are spent', async () => {
    const steward = deploy('eager', { volumes: { eager: { hostPath: pathFor('eager') } } });
    const queue = steward.addQueue();
    for (const instance of ['i-booting', 'i-stranger', 'i-a']) queue.send(launch(instance));
    const [booting, stranger, unmounted] = queue.messages;
    stranger.receiveCount = VOLUME_QUEUE.quickTries;
    await until(() => expect(booting.receiveCount).toBe(2));
    await queue.stop();
    expect([stranger.receiveCount, unmounted.receiveCount]).toEqual([VOLUME_QUEUE.quickTries + 1, 1]);
  });

  test('a queue that cannot be hastened only delays its message', async () => {
    const steward = deploy('unhastened', { volumes: { unhastened: mkdir } });
    const message = {
      messageId: 'early',
      receiptHandle: 'handle',
      eventSourceARN: 'arn:aws:sqs:us-east-1:123456789012:absent',
      body: JSON.stringify(launch('i-booting')),
      attributes: { SentTimestamp: String(Date.now()) },
    };
    expect(await steward.invoke({ Records: [message] })).toEqual({
      batchItemFailures: [{ itemIdentifier: 'early' }],
    });
    expect(steward.logs.join()).toContain('only in 150 seconds');
  });

  test('V2: a path that is not mounted is retried for its own node, and then fails once', async () => {
    const volume = { hostPath: pathFor('disk'), nodeId: nomad.clients[1].nodeId };
    const steward = deploy('mounting', { volumes: { disk: volume } });
    expect(await steward.deliver([launch('i-a'), launch('i-b')])).toEqual([1]);
    expect(steward.published('Failed')).toEqual([]);
    expect(await steward.deliver([launch('i-b')], LATE)).toEqual([]);
    expect(steward.published('Failed')).toMatchObject([
      { cluster: 'apps', volume: 'disk', nodeId: volume.nodeId, error: { code: 'path-missing' } },
    ]);
    expect(steward.logs.join()).toContain('"VolumeFailed":1');

    directory('disk');
    expect(await steward.deliver([launch('i-b')])).toEqual([]);
    expect(await placesOf('disk')).toEqual(['b']);
  });

  test('a cluster that cannot be asked is a failure, not a stranger', async () => {
    const steward = deploy('denied', { credential: { secret: 'absent' }, volumes: { denied: mkdir } });
    expect(await steward.deliver([launch('i-a')])).toEqual([0]);
    expect(await steward.deliver([launch('i-a')], LATE)).toEqual([]);
    expect(codes(steward.published('Failed'))).toEqual(['unresolved']);
  });

  test('V2, S2: the schedule needs no event, and fails for what it could not do', async () => {
    const volumes = { scheduled: mkdir, hopeless: { hostPath: pathFor('hopeless'), count: 4 } };
    const steward = deploy('scheduled', { volumes });
    await expect(steward.invoke({ dryrun: true })).rejects.toThrow('The event is not valid');
    await expect(steward.invoke({ dryRun: true })).rejects.toThrow('a node for 3 of its 4 places');
    expect([await placesOf('scheduled'), steward.published('Failed')]).toEqual([[], []]);

    await expect(steward.invoke({})).rejects.toThrow(/4 failed.*hopeless on a/s);
    expect(await placesOf('scheduled')).toEqual(['a']);
    expect(steward.published('Failed')).toMatchObject(times(4, { volume: 'hopeless' }));
  });
});

describe.concurrent('requests', () => {
  test('V4: a request chooses an id, a node and a size, and a volume only grows', async () => {
    const steward = deploy('chosen', { volumes: { chosen: onDemand } });
    const ask = (id: string, node?: object, capacity?: unknown) =>
      steward.request({ volume: 'chosen', id, node, capacity });
    const requests = [
      ask('x', { name: 'b' }, '10GiB'),
      ask('x', undefined, '2GiB'),
      ask('y', { instanceId: 'i-b' }, 2 ** 31),
      ask('z', { id: nomad.clients[2].nodeId }),
      ask('x', { name: 'a' }),
      ask('w', { name: 'not-yet' }),
    ];
    expect(await steward.deliver(requests)).toEqual([5]);
    expect(await Promise.all(['x', 'y', 'z'].map((id) => placesOf(`chosen-${id}`)))).toEqual([
      ['b'],
      ['b'],
      ['c'],
    ]);
    expect(await volumesNamed('chosen-x')).toMatchObject([{ RequestedCapacityMinBytes: 10 * 2 ** 30 }]);
    expect(steward.published('Ready').filter(({ id }) => id === 'x')).toHaveLength(2);
    expect(steward.published('Failed')).toMatchObject([{ id: 'x', error: { code: 'forbidden' } }]);
    expect(await steward.invoke({})).toMatchObject({ changes: [], warnings: [] });

    const parameters = { mode: '0755' };
    const { changes } = await apply({ volumes: { chosen: { ...onDemand, parameters } } }, {}, 'chosen');
    expect(changes).toMatchObject(times(3, { outcome: 'applied', fields: [{ field: 'parameters.mode' }] }));
  });

  test('requests share a list of nodes, and read one only for what no filter can test', async () => {
    const proxy = await watch();
    const constraints = [{ attribute: '${meta.instance}', operator: '!=', value: 'i-a' }];
    const recent = { attribute: '${attr.nomad.version}', operator: 'version', value: '>= 1.10' };
    const volumes = {
      shared: { ...onDemand, constraints },
      recent: { ...onDemand, constraints: [...constraints, recent] },
    };
    const steward = deploy('sharing', { address: proxy.address, volumes });
    const ten = (volume: string) =>
      Array.from({ length: 10 }, (_, id) => steward.request({ volume, id: `${id}` }));
    const reads = (pattern: RegExp) => proxy.calls.filter(({ path }) => pattern.test(path)).length;
    expect(await steward.deliver(ten('shared'))).toEqual([]);
    expect([await placesOf('shared-9'), reads(/^\/v1\/node\//)]).toEqual([['b'], 0]);
    expect(reads(/^\/v1\/nodes$/)).toBeLessThan(10);
    expect(await steward.deliver([ten('recent')[0]])).toEqual([]);
    expect([await placesOf('recent-0'), reads(/^\/v1\/node\//)]).toEqual([['b'], 2]);
  });

  test('V4: a malformed or forbidden request changes nothing, fails once and is not retried', async () => {
    const proxy = await watch();
    await createByHand({ Name: 'strict-foreign', NodeID: nomad.clients[0].nodeId });
    const volumes = {
      strict: { ...onDemand, nodePool: 'default' },
      'strict-admin': mkdir,
      unsized: { hostPath: pathFor('{id}'), onDemand: true },
    };
    const steward = deploy('strict', { address: proxy.address, volumes });
    const refusals: [object, string][] = [
      [{ hostPath: '/etc' }, 'invalid-event'],
      [{ pluginId: 'other' }, 'invalid-event'],
      [{ parameters: { mode: '0777' } }, 'invalid-event'],
      [{ volume: 'unsized', id: '../x' }, 'invalid-event'],
      [{ id: 'db[0]' }, 'invalid-event'],
      [{ node: { name: 'a', id: 'b' } }, 'invalid-event'],
      [{ capacity: 'lots' }, 'invalid-event'],
      [{ capacity: '51GiB' }, 'forbidden'],
      [{ capacity: '1G' }, 'forbidden'],
      [{ volume: 'unsized', capacity: '1G' }, 'forbidden'],
      [{ node: { name: 'c' } }, 'forbidden'],
      [{ id: undefined }, 'forbidden'],
      [{ id: 'admin' }, 'forbidden'],
      [{ id: 'foreign' }, 'forbidden'],
      [{ volume: 'strict-admin' }, 'forbidden'],
      [{ volume: 'constructor' }, 'undeclared'],
      [{ cluster: 'other' }, 'undeclared'],
    ];
    const requests = refusals.map(([detail]) => steward.request({ volume: 'strict', id: 'x', ...detail }));
    const elsewhere = steward.request({ steward: 'staging', volume: 'strict', id: 'x' });
    expect(await steward.deliver([...requests, 'not JSON', elsewhere])).toEqual([]);
    expect(codes(steward.published('Failed'))).toEqual([
      ...refusals.map(([, code]) => code),
      'invalid-event',
    ]);
    expect(steward.published('Failed')[0]).toMatchObject({ cluster: 'apps', volume: 'strict', id: 'x' });
    expect(proxy.writes()).toEqual([]);
  });
});

describe.concurrent('releases', () => {
  test.for(['lose', 'drop'] as const)('V1: each write meets a "%s" once', async (fault) => {
    const proxy = await watch();
    const seen = new Set<string>();
    proxy.onCall = ({ method, path, body }) =>
      method === 'GET' || seen.size === seen.add(path + body).size ? 'pass' : fault;
    const { volumes } = everyCount(fault);
    const steward = deploy(fault, { address: proxy.address, volumes: { ...volumes, [fault]: onDemand } });
    const tenant = { volume: fault, id: 'x' };
    expect(await steward.deliver([launch('i-a'), steward.request(tenant)])).toEqual([]);
    await expectEveryCount(fault);
    expect(await steward.deliver([steward.request({ ...tenant, capacity: '2GiB' })])).toEqual([]);
    expect(await volumesNamed(`${fault}-x`)).toMatchObject([{ RequestedCapacityMinBytes: 2 * 2 ** 30 }]);
    expect(await steward.deliver([steward.release(tenant)])).toEqual([]);
    expect(await volumesNamed(`${fault}-x`)).toEqual([]);
    expect([seen.size, steward.published('Removed').length, steward.published('Failed')]).toEqual([
      12,
      1,
      [],
    ]);
  });

  test('V3: a file survives all but the release of a releasable volume that nothing claims', async () => {
    const volumes = { kept: mkdir, held: { ...onDemand, releasable: false }, lent: onDemand };
    const steward = deploy('keeping', { volumes, prune: true, forgetLostNodes: true });
    const [kept, held, lent] = [{ volume: 'kept' }, { volume: 'held', id: 'x' }, { volume: 'lent', id: 'x' }];
    await createByHand({ Name: 'lent-foreign', NodeID: nomad.clients[0].nodeId });
    expect(await steward.deliver([kept, held, lent].map((detail) => steward.request(detail)))).toEqual([]);
    const files = await Promise.all(['kept', 'held-x', 'lent-foreign', 'lent-x'].map(fileIn));
    const stop = await claim('lent-x', { Sticky: true });

    const releases = [kept, held, { ...lent, id: 'foreign' }, lent].map((detail) => steward.release(detail));
    expect(await steward.deliver([...releases, terminate('i-a')])).toEqual([]);
    const rival = deploy('rival', { volumes });
    await rival.deliver([rival.release(lent)]);
    await stop();
    await steward.deliver([steward.release(lent)]);
    expect(codes(steward.published('Failed'))).toEqual([...times(3, 'forbidden'), 'claimed', 'claimed']);
    expect(codes(rival.published('Failed'))).toEqual(['forbidden']);

    const emptied = { volumes: { none: onDemand }, prune: true, forgetLostNodes: true };
    expect(await apply(emptied, {}, 'keeping')).toMatchObject({ changes: [] });
    expect(await steward.invoke({ prune: true })).toMatchObject({ changes: [] });
    expect(files.map(existsSync)).toEqual([true, true, true, true]);

    const [sticky] = await api('GET', '/v1/volumes/claims');
    await api('DELETE', `/v1/volumes/claim/${sticky.ID}`);
    expect(await steward.deliver(times(2, steward.release(lent)))).toEqual([]);
    expect(files.map(existsSync)).toEqual([true, true, true, false]);
    expect(steward.published('Removed')).toMatchObject([{ ...lent, name: 'lent-x' }]);
  });

  test('V3: a release that is older than the request deletes nothing', async () => {
    const steward = deploy('stale', { volumes: { stale: onDemand } });
    const tenant = { volume: 'stale', id: 'x' };
    await steward.deliver([steward.request(tenant, '2026-03-01T10:00:00Z')]);
    expect(await steward.deliver([steward.release(tenant, '2026-03-01T09:59:59Z')])).toEqual([]);
    expect(await placesOf('stale-x')).toEqual(['a']);
    await steward.deliver([steward.release(tenant, '2026-03-01T10:00:01Z')]);
    expect(await placesOf('stale-x')).toEqual([]);
  });

  test('S1: the documented policy is enough, and the management token is never read', async () => {
    const token = await documentedCredential('narrow');
    aws.secrets.createSecret({ Name: 'narrow', SecretString: token });
    const homes = { hostPath: pathFor('homes/{id}'), onDemand: true, releasable: true };
    const volumes = { narrow: { ...mkdir, count: 'all' }, homes };
    const steward = deploy('narrow', { volumeCredential: { secret: 'narrow' }, volumes });
    const home = { volume: 'homes', id: 'ada' };
    directory('homes/ada');
    expect(await steward.deliver([launch('i-a'), steward.request(home)])).toEqual([]);
    expect(await volumesNamed('homes-ada')).toMatchObject([{ HostPath: pathFor('homes/ada') }]);
    expect(await steward.deliver([steward.release(home)])).toEqual([]);

    expect([await placesOf('narrow'), await placesOf('homes-ada')]).toEqual([['a', 'b', 'c'], []]);
    expect(existsSync(pathFor('homes/ada'))).toBe(true);
    const reads = aws.calls.filter(({ caller, input }) => caller.includes('-narrow-') && input.SecretId);
    expect(new Set(reads.map(({ input }) => input.SecretId))).toEqual(new Set(['narrow']));
    expect(JSON.stringify([steward.logs, aws.events])).not.toContain(token);
  });

  test('every example works as it is pasted into the console', async () => {
    const steward = deploy('prod', { volumes: { example: { ...mkdir, count: 'all' }, tenant: onDemand } });
    const folder = packagePath('events/examples');
    const pasted: string[] = [];
    const paste = (name: string) => {
      pasted.push(`provision-volumes.${name}.json`);
      return steward.invoke(JSON.parse(readFileSync(join(folder, pasted.at(-1)!), 'utf8')));
    };
    expect((await paste('dry-run')).changes).toMatchObject(times(3, { outcome: 'planned' }));
    const [launched, requested] = await Promise.all([paste('launch'), paste('requested')]);
    expect(launched.changes).toMatchObject(times(3, { outcome: 'applied' }));
    expect(requested.changes).toMatchObject([{ action: 'create', outcome: 'applied' }]);
    expect((await paste('released')).changes).toMatchObject([{ action: 'delete', outcome: 'applied' }]);
    for (const name of ['ec2-running', 'terminate', 'by-hand'])
      expect(await paste(name)).toMatchObject({ changes: [], warnings: [] });
    expect(await paste('queue')).toEqual({ batchItemFailures: [] });
    expect(pasted.toSorted()).toEqual(
      readdirSync(folder).filter((file) => file.startsWith('provision-volumes.')),
    );
  });
});
