import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { MINUTE } from '../../lib/core/clock.ts';
import { answerOnce } from '../../lib/reconcile/queue.ts';
import { importVolumes } from '../../lib/volumes/import.ts';
import { answerTriggers } from '../../lib/volumes/provisioner.ts';
import { hastyClock } from '../support/steward.ts';
import {
  api,
  apply,
  aws,
  claim,
  deploy,
  documentedCredential,
  fileIn,
  leapingClock,
  plan,
  runOver,
  until,
  useCluster,
  volumeCredential,
  volumesNamed,
  watch,
} from './cluster.ts';

useCluster([{ name: 'a' }]);

beforeAll(async () => {
  aws.secrets.createSecret({ Name: 'narrow', SecretString: await documentedCredential('*') });
});

const keys = {
  volumeCredential: { secret: 'narrow' },
  volumes: { tenant: { pluginId: 'mkdir', onDemand: true, releasable: true } },
};
const at = (second: number) => new Date(Date.UTC(2026, 2, 1, 10, 0, second)).toISOString();

/** One try of one event, in a run of its own. */
async function answer(type: 'Requested' | 'Released', id: string, second: number, address?, options?) {
  const run = runOver({ ...keys, ...(address && { address }) }, options);
  const detail = { steward: 'prod', cluster: 'apps', volume: 'tenant', id };
  const event = { 'detail-type': `Volume ${type}`, time: at(second), detail };
  const { failures } = await answerOnce(run, event, answerTriggers);
  await run.close();
  const ready: any = run.events.find((one) => one.type === 'Volume Ready')?.detail;
  return { codes: failures.map(({ code }) => code), volumeId: ready?.volumeId };
}

/** The items of a volume's variable, besides its format. */
async function historyOf(volumeId: string): Promise<string[]> {
  const found = (await api('GET', '/v1/vars')).find(({ Path }) => Path.endsWith(`/host-volumes/${volumeId}`));
  const { format: _, ...items } = found ? (await api('GET', `/v1/var/${found.Path}`)).Items : ({} as any);
  return Object.keys(items);
}

const notesOn = (volumeId: string) => api('GET', `/v1/volumes?type=host&prefix=nomad-steward.${volumeId}`);

/** A request at `second`, as a note of the first format. */
const addNote = ({ ID, NodeID }, second: number) =>
  api('PUT', '/v1/volume/host/register', {
    Volume: {
      Name: `nomad-steward.${ID}.requested.${Date.parse(at(second))}.0a1b2c3d`,
      NodeID,
      HostPath: '/dev/null',
    },
  });

const READY = { codes: [], volumeId: expect.any(String) };

describe.concurrent('a release and a request', () => {
  test('V6: a release that failed, and is retried after a new request, deletes nothing', async () => {
    const proxy = await watch();
    const steward = deploy('retried', { ...keys, address: proxy.address });
    const tenant = { volume: 'tenant', id: 'retried' };
    await steward.deliver([steward.request(tenant, at(0))]);
    proxy.onCall = ({ method }) => (method === 'DELETE' ? { status: 500, body: 'device is busy' } : 'pass');
    expect(await steward.deliver([steward.release(tenant, at(1))])).toEqual([0]);
    proxy.reset();
    expect(await steward.deliver([steward.request(tenant, at(2))])).toEqual([]);
    const file = await fileIn('tenant-retried');

    expect(await steward.deliver([1, 2].map((second) => steward.release(tenant, at(second))))).toEqual([]);
    expect(existsSync(file)).toBe(true);
    const [, { volumeId }] = steward.published('Ready');
    expect(await historyOf(volumeId)).toEqual(['requested']);
    await steward.deliver([steward.release(tenant, at(3))]);
    expect([existsSync(file), await historyOf(volumeId)]).toEqual([false, []]);
  });

  test('V6: in one second and one batch, the request wins though it was sent last', async () => {
    const steward = deploy('tied', keys);
    const tenant = { volume: 'tenant', id: 'tied' };
    await steward.deliver([steward.request(tenant, at(0))]);
    const file = await fileIn('tenant-tied');
    expect(await steward.deliver([steward.release(tenant, at(1)), steward.request(tenant, at(1))])).toEqual(
      [],
    );
    expect(existsSync(file)).toBe(true);
  });

  test('V6: an event with no time has that of its message', async () => {
    const steward = deploy('timeless', keys);
    const tenant = { volume: 'tenant', id: 'timeless' };
    await steward.deliver([steward.request(tenant)]);
    await steward.deliver([steward.release(tenant)], 10 * MINUTE);
    expect(await volumesNamed('tenant-timeless')).toHaveLength(1);
  });

  test('V6: a request counts though the volume is in use, when Nomad would not update it', async () => {
    await answer('Requested', 'used', 0);
    const stop = await claim('tenant-used');
    expect(await answer('Requested', 'used', 2)).toEqual(READY);
    await stop();
    await answer('Released', 'used', 1);
    expect(await volumesNamed('tenant-used')).toHaveLength(1);
  });

  test('V6: no volume is announced while a delete is on its way', async () => {
    const { volumeId } = await answer('Requested', 'crossed', 0);
    const proxy = await watch();
    let meanwhile: unknown;
    proxy.onCall = async ({ method }) => {
      if (method === 'DELETE') meanwhile ??= await answer('Requested', 'crossed', 2);
      return 'pass' as const;
    };
    await answer('Released', 'crossed', 1, proxy.address);
    expect(meanwhile).toEqual({ codes: ['conflict'] });
    const again = await answer('Requested', 'crossed', 2);
    expect(again).toEqual(READY);
    expect(again.volumeId).not.toBe(volumeId);
  });

  test('V6: a request that overtakes a planned release stops it', async () => {
    await answer('Requested', 'overtaken', 0);
    const proxy = await watch();
    let meanwhile: unknown;
    proxy.onCall = async ({ method }) => {
      if (method !== 'GET') meanwhile ??= await answer('Requested', 'overtaken', 2);
      return 'pass' as const;
    };
    expect((await answer('Released', 'overtaken', 1, proxy.address)).codes).toEqual(['conflict']);
    expect(meanwhile).toEqual(READY);
    expect(await volumesNamed('tenant-overtaken')).toHaveLength(1);
  });

  test('V6: a delete that got no answer holds requests back until it can no longer arrive', async () => {
    const { volumeId } = await answer('Requested', 'doubted', 0);
    const proxy = await watch();
    proxy.onCall = ({ method }) => (method === 'DELETE' ? 'drop' : 'pass');
    await answer('Released', 'doubted', 1, proxy.address, { clock: leapingClock() });
    expect(await answer('Requested', 'doubted', 2)).toEqual({ codes: ['conflict'] });
    expect(await answer('Requested', 'doubted', 2, undefined, { clock: hastyClock(4 * MINUTE) })).toEqual(
      READY,
    );
    expect(await historyOf(volumeId)).toEqual(['requested']);
  });

  test('a credential that lacks the rule for variables is told it, and deletes nothing', async () => {
    const withRule = async (Name: string, rule?: string) => {
      aws.secrets.createSecret({ Name, SecretString: await volumeCredential(rule) });
      return deploy('lacking', { ...keys, volumeCredential: { secret: Name } });
    };
    const steward = await withRule('lacking');
    const tenant = { volume: 'tenant', id: 'lacking' };
    await steward.deliver([steward.request(tenant, at(0))]);
    const file = await fileIn('tenant-lacking');
    const [volume] = await volumesNamed('tenant-lacking');
    await addNote(volume, 1);

    const rule =
      'variables { path "nomad-steward/lacking/host-volumes/*" { capabilities = ["read", "write", "destroy"] } }';
    const reading = await withRule('reading', rule.replace(', "write", "destroy"', ''));
    for (const one of [steward, reading]) {
      for (const event of [{}, one.request(tenant, at(2)), one.release(tenant, at(3))])
        await expect(one.invoke(event)).rejects.toThrow(rule);
    }
    expect([existsSync(file), await notesOn(volume.ID)]).toMatchObject([true, { length: 1 }]);

    await (await withRule('mended', rule)).invoke(steward.release(tenant, at(3)));
    expect([existsSync(file), await notesOn(volume.ID), await historyOf(volume.ID)]).toEqual([false, [], []]);
  });

  test('V6: a note is moved into the variable between any two calls of a release, and still counts', async () => {
    const proxy = await watch();
    const steward = deploy('moved', keys);
    const slowed = deploy('moved', { ...keys, address: proxy.address });
    const tenant = { volume: 'tenant', id: 'moved' };
    await steward.deliver([steward.request(tenant, at(0))]);
    const [volume] = await volumesNamed('tenant-moved');
    for (let second = 1, hasMoved = true; hasMoved; second++) {
      await addNote(volume, second);
      let calls = 0;
      hasMoved = false;
      proxy.onCall = async ({ path }) => {
        if (!path.includes(volume.ID) || ++calls !== second) return 'pass' as const;
        await steward.invoke({});
        hasMoved = true;
        return 'pass' as const;
      };
      await slowed.invoke(slowed.release(tenant, at(second)));
      expect([await volumesNamed('tenant-moved'), await notesOn(volume.ID)]).toMatchObject([
        { length: 1 },
        [],
      ]);
    }
  });
});

test('V6: data written after a Volume Ready survives every release that is not later than its request', async () => {
  const event = fc.record({
    type: fc.constantFrom('Requested' as const, 'Released' as const),
    second: fc.integer({ min: 1, max: 3 }),
    // Each of its calls meets these in turn: a delay in milliseconds, or a fault.
    calls: fc.array(fc.constantFrom<any>(0, 0, 0, 0, 0, 50, 300, 'lose', { status: 500, body: 'no' }), {
      minLength: 7,
    }),
  });
  // The events of a round run side by side.
  const history = fc.array(fc.array(event, { minLength: 1, maxLength: 3 }), { minLength: 2, maxLength: 4 });
  const tally = { kept: 0, deleted: 0 };

  async function play(rounds: typeof history extends fc.Arbitrary<infer T> ? T : never, id: string) {
    const written: { file: string | undefined; second: number }[] = [];
    let lastRelease = -1;
    async function send({ type, second, calls }) {
      const proxy = await watch();
      proxy.onCall = ({ method }, index) => {
        const fate = calls[index % calls.length];
        // A delete takes long enough for a whole request to pass it.
        if (typeof fate === 'number') return setTimeout(fate + (method === 'DELETE' ? 1500 : 0), 'pass');
        // Most reads pass, or few events would get as far as a write.
        return method === 'GET' && index % 4 > 0 ? 'pass' : fate;
      };
      if (type === 'Released') lastRelease = Math.max(lastRelease, second);
      const { volumeId } = await answer(type, id, second, proxy.address);
      if (!volumeId) return;
      const volume = await api('GET', `/v1/volume/host/${volumeId}`).catch(() => undefined);
      const file =
        volume && existsSync(volume.HostPath) ? join(volume.HostPath, `data-${written.length}`) : undefined;
      if (file) writeFileSync(file, 'precious');
      written.push({ file, second });
    }

    await send({ type: 'Requested', second: 0, calls: [0] });
    for (const round of rounds) {
      await Promise.all(round.map(send));
      for (const { file, second } of written) {
        const exists = Boolean(file && existsSync(file));
        expect(exists || lastRelease > second, `${id}: ${JSON.stringify(rounds)}`).toBe(true);
        if (lastRelease > 0) tally[exists ? 'kept' : 'deleted']++;
      }
    }
    await answer('Released', id, 4);
    expect(await volumesNamed(`tenant-${id}`)).toEqual([]);
  }

  // Sampled and played side by side, since a node takes seconds to report each new volume.
  const histories = fc.sample(history, { seed: 13, numRuns: 30 });
  await Promise.all(histories.map((rounds, index) => play(rounds, `history-${index}`)));
  expect(Math.min(tally.kept, tally.deleted)).toBeGreaterThan(10);
});

test('notes are not imported, the CLI moves none, and nothing is left of a volume that has gone', async () => {
  const [volume] = await volumesNamed('tenant-used');
  await addNote(volume, 3);
  const run = runOver({});
  expect((await importVolumes(run, run.manifest.clusters[0] as any)).volumes).toEqual({});
  expect((await plan(keys)).changes.filter(({ kind }) => kind === 'volume note')).toEqual([]);

  expect(await historyOf(volume.ID)).toEqual(['requested']);
  await until(() => api('DELETE', `/v1/volume/host/${volume.ID}`));
  expect((await apply(keys)).changes).toContainEqual(expect.objectContaining({ kind: 'volume note' }));
  expect(await notesOn(volume.ID)).toEqual([]);
  const living = (await api('GET', '/v1/volumes?type=host')).map(({ ID }) => ID);
  const histories = await api('GET', '/v1/vars?prefix=nomad-steward/prod/');
  expect(living).toEqual(expect.arrayContaining(histories.map(({ Path }) => Path.split('/').at(-1))));
  expect(histories).not.toEqual([]);
});
