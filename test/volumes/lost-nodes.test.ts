import { describe, expect, test } from 'vitest';
import {
  api,
  apply,
  aws,
  claim,
  deploy,
  launch,
  nomad,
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

async function lose(node) {
  await node.kill();
  await api('PUT', `/v1/node/${node.nodeId}/purge`);
}

describe.concurrent('a volume whose node is lost', () => {
  test('V8: its successor is announced as empty, and a sticky job goes on with the volume credential', async () => {
    aws.secrets.createSecret({ Name: 'narrow', SecretString: await volumeCredential() });
    const old = await joinPool('default', 'old');
    const keys = { volumes: { db: mkdirIn('default') }, forgetLostNodes: true };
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
    const keys = { volumes: { cut: mkdirIn('cut') }, forgetLostNodes: true };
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

  test('V8: under `hold` none is made, and runs fail, until a person deletes the record', async () => {
    const old = await joinPool('held', 'held-old');
    const held = (keys = {}) => mkdirIn('held', { whenNodeLost: 'hold', ...keys });
    const volumes = { one: held(), each: held({ count: 'all' }), asked: held({ onDemand: true }) };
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

  test('V8: pointing `nodeId` at a new node replaces the volume too', async () => {
    const [old, next] = await Promise.all([joinPool('pinned', 'pin-old'), joinPool('pinned', 'pin-new')]);
    const on = ({ nodeId }, keys = {}) => ({ volumes: { pinned: mkdirIn('pinned', { nodeId, ...keys }) } });
    await apply(on(old), {}, 'prod');
    await lose(old);
    const renamed = (keys = {}) => ({
      volumes: { other: { ...on(next, keys).volumes.pinned, name: 'pinned' } },
    });
    expect((await plan(renamed())).warnings).toEqual([expect.stringContaining('a new, empty volume')]);
    expect((await plan(renamed({ whenNodeLost: 'hold' }))).changes).toMatchObject([{ outcome: 'blocked' }]);
  });
});
