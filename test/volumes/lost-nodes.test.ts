import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  api,
  apply,
  aws,
  claim,
  deploy,
  directory,
  fileIn,
  followAdvice,
  launch,
  leftBy,
  manifestWith,
  nomad,
  pasteBeside,
  placesOf,
  plan,
  purged,
  until,
  useCluster,
  volumeCredential,
  volumesNamed,
  watch,
} from './cluster.ts';

useCluster([]);

const joinPool = (nodePool: string, name: string) =>
  nomad.addClient({ name, nodePool, meta: { instance: `i-${name}` } });
const mkdirIn = (nodePool: string, keys = {}) => ({ pluginId: 'mkdir', nodePool, ...keys });

const REPLACE = { whenNodeLost: 'replace' };

async function lose(node) {
  await node.kill();
  await api('PUT', `/v1/node/${node.nodeId}/purge`);
}

describe.concurrent('a volume whose node is lost', () => {
  test('V8: its successor is announced as empty, and a sticky job goes on with the volume credential', async () => {
    aws.secrets.createSecret({ Name: 'narrow', SecretString: await volumeCredential() });
    const old = await joinPool('default', 'old');
    const keys = { volumes: { db: mkdirIn('default', REPLACE) }, forgetLostNodes: true };
    const steward = deploy('sticky', { ...keys, volumeCredential: { secret: 'narrow' } });
    await steward.deliver([launch('i-old')]);
    const [{ ID }] = await volumesNamed('db');
    const { job } = await claim('db', { Sticky: true });
    await lose(old);

    // The record outlasts the time in which there is no node, or nothing would tell of the loss.
    expect(await steward.deliver([purged('sticky')])).toEqual([]);
    expect(await volumesNamed('db')).toMatchObject([{ ID }]);
    const { nodeId } = await joinPool('default', 'new');
    expect(await steward.deliver([launch('i-new')])).toEqual([]);

    const [, ready] = steward.published('Ready');
    expect(ready).toMatchObject({ nodeId, empty: true, replaces: { volumeId: ID, nodeId: old.nodeId } });
    expect(steward.published('Removed')).toMatchObject([{ volumeId: ID, replacedBy: ready.volumeId }]);
    expect(steward.published('Failed')).toEqual([]);
    expect(steward.logs.join()).toContain(`nomad job eval -namespace default ${job}`);
    await until(async () =>
      expect(await api('GET', `/v1/node/${nodeId}/allocations`)).toMatchObject([{ ClientStatus: 'running' }]),
    );
  });

  test('V8: a run that made the successor and then failed leaves the next to tell of it', async () => {
    const old = await joinPool('cut', 'cut-old');
    const keys = { volumes: { cut: mkdirIn('cut', REPLACE) }, forgetLostNodes: true };
    await Promise.all([apply(keys), joinPool('cut', 'cut-new')]);
    const [{ ID }] = await volumesNamed('cut');
    await lose(old);
    const told = expect.stringMatching(/cut on lost node .* a new, empty volume takes its place/);
    expect((await plan(keys)).warnings).toEqual([told]);

    const proxy = await watch();
    proxy.onCall = () =>
      proxy.writes().length > 0 && proxy.calls.at(-1)!.method === 'GET' ? { status: 500 } : 'pass';
    const { changes } = await apply({ ...keys, address: proxy.address });
    expect(changes.map(({ outcome }) => outcome)).toEqual(['failed', 'skipped']);

    const { warnings, events } = await apply(keys);
    const [successor] = await volumesNamed('cut');
    expect(warnings).toEqual([told]);
    expect(events).toContainEqual({
      type: 'Volume Removed',
      detail: expect.objectContaining({ volumeId: ID, replacedBy: successor.ID }),
    });
  });

  test('once removed, it goes by the command in the plan, which erases no data unless it says so', async () => {
    const node = await joinPool('removed', 'removed');
    const logs = { hostPath: directory('logs'), nodePool: 'removed' };
    await apply({ volumes: { logs, scratch: mkdirIn('removed'), shop: mkdirIn('removed') } }, {}, 'removing');
    const [log, order] = await Promise.all([fileIn('logs'), fileIn('shop')]);
    const left = await leftBy('removing', { volumes: { store: { hostPath: dirname(order) } } });
    expect(left).toEqual({
      logs: expect.stringContaining('keep its directory'),
      scratch: expect.stringContaining('To erase it with its data'),
      shop: expect.stringMatching(/Do not delete it: that would erase the data of the volume store\.$/),
    });
    await followAdvice(left.logs);
    expect(readFileSync(log, 'utf8')).toBe('precious');

    await lose(node);
    await followAdvice(left.scratch);
    expect(await leftBy('removing', { disown: ['host-volume/shop'] })).toEqual({});
  });

  test('D1: by default none is made, and runs fail, until a person deletes the record', async () => {
    const old = await joinPool('held', 'held-old');
    const held = (keys = {}) => mkdirIn('held', keys);
    const volumes = {
      one: held(),
      each: held({ count: 'all', whenNodeLost: 'hold' }),
      asked: held({ onDemand: true }),
    };
    const steward = deploy('holding', { volumes, forgetLostNodes: true });
    const request = steward.request({ volume: 'asked', id: 'x' });
    await steward.deliver([launch('i-held-old'), request]);
    const records = async () => (await Promise.all(['one', 'each', 'asked-x'].map(volumesNamed))).flat();
    const before = await records();
    await lose(old);
    await joinPool('held', 'held-new');

    expect(await steward.deliver([purged('holding'), launch('i-held-new'), request])).toEqual([]);
    expect(
      steward
        .published('Failed')
        .map(({ volume, error }) => `${volume} ${error.code}`)
        .toSorted(),
    ).toEqual(['asked held', 'each held', 'one held']);
    expect(steward.logs.join()).toContain('"VolumeFailed":3');
    await expect(steward.invoke({})).rejects.toThrow(
      `volume delete -type host -force -namespace default ${before[0].ID}`,
    );
    expect((await records()).map(({ ID }) => ID)).toEqual(before.map(({ ID }) => ID));

    for (const { ID } of before) await api('DELETE', `/v1/volume/host/${ID}?force=true`);
    expect(await steward.deliver([purged('holding'), request])).toEqual([]);
    for (const name of ['one', 'each', 'asked-x']) expect(await placesOf(name)).toEqual(['held-new']);
  });

  test('D1: it is held whatever has been renamed, and while a node that has it is passed over', async () => {
    const [old] = await Promise.all([joinPool('renamed', 'was'), joinPool('renamed', 'spare')]);
    const on = (name: string) => ({ constraints: [{ attribute: '${node.unique.name}', value: name }] });
    await apply({ volumes: { ledger: mkdirIn('renamed', on('was')) } }, {}, 'before');
    const status = (volumes: object) =>
      pasteBeside(manifestWith({ volumes }), 'steward status --all || true');
    expect((await status({ ledger: mkdirIn('renamed') })).stdout).toContain('Everything is healthy');
    const held = { changes: [{ blocked: expect.stringContaining('no empty volume takes its place') }] };
    expect(await apply({ volumes: { ledger: mkdirIn('renamed', on('spare')) } })).toMatchObject(held);

    await lose(old);
    for (const volumes of [
      { ledger: mkdirIn('renamed') },
      { books: mkdirIn('renamed', { name: 'ledger' }) },
      { books: { name: 'ledger', pluginId: 'mkdir', nodePool: 'another' } },
    ])
      expect(await apply({ volumes, forgetLostNodes: true })).toMatchObject(held);
    expect((await status({ ledger: mkdirIn('renamed') })).stdout).toContain('ledger is lost');
    expect(await volumesNamed('ledger')).toMatchObject([{ NodeID: old.nodeId }]);
  });

  test('D1: the commands of its error keep the data where it now is, or accept an empty volume', async () => {
    const old = await joinPool('moved', 'moved-old');
    const settings = {
      capacityMin: '1GiB',
      capacityMax: '2GiB',
      parameters: { mode: '0750' },
      capabilities: [{ accessMode: 'single-node-multi-writer' }, { accessMode: 'single-node-reader-only' }],
    };
    const volumes = {
      kept: mkdirIn('moved', settings),
      guest: mkdirIn('moved', { onDemand: true }),
      dropped: mkdirIn('moved'),
    };
    const steward = deploy('moved', { volumes });
    const request = steward.request({ volume: 'guest', id: 'x' });
    await steward.deliver([launch('i-moved-old'), request]);
    await lose(old);
    const { nodeId } = await joinPool('moved', 'moved-new');
    await steward.deliver([purged('moved'), request]);

    const ways = { kept: /`(printf .*?)`/, guest: /`(printf .*?)`/, dropped: /`(steward [^`]* delete .*?)`/ };
    for (const [key, way] of Object.entries(ways)) {
      const [, command] = way.exec(
        steward.published('Failed').find(({ volume }) => volume === key).error.message,
      )!;
      const filledIn = command.replace('NODE_ID', nodeId).replace('PATH', directory(key));
      await pasteBeside(manifestWith({ volumes }, 'moved'), filledIn);
    }
    await until(async () => expect(await placesOf('kept')).toContain('moved-new'));
    await until(async () => expect(await placesOf('guest-x')).toContain('moved-new'));

    expect((await steward.invoke({})).changes).toMatchObject([{ name: expect.stringContaining('dropped') }]);
    expect((await steward.invoke(request)).failures).toEqual([]);
    for (const [name, key] of [
      ['kept', 'kept'],
      ['guest-x', 'guest'],
    ] as const)
      expect((await volumesNamed(name)).filter(({ NodeID }) => NodeID === nodeId)).toMatchObject([
        { HostPath: directory(key) },
      ]);
  });

  test('V8: pointing `nodeId` at a new node replaces the volume too', async () => {
    const [old, next] = await Promise.all([joinPool('pinned', 'pin-old'), joinPool('pinned', 'pin-new')]);
    const on = ({ nodeId }, keys = {}) => ({ volumes: { pinned: mkdirIn('pinned', { nodeId, ...keys }) } });
    await apply(on(old), {}, 'prod');
    await lose(old);
    const renamed = (keys = {}) => ({
      volumes: { other: { ...on(next, keys).volumes.pinned, name: 'pinned' } },
    });
    expect((await plan(renamed(REPLACE))).warnings).toEqual([expect.stringContaining('a new, empty volume')]);
    expect((await plan(renamed())).changes).toMatchObject([{ outcome: 'blocked' }]);
  });
});
