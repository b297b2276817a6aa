import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import {
  CreateBucketCommand,
  PutBucketVersioningCommand,
  PutPublicAccessBlockCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DAY } from '../../lib/core/clock.ts';
import { checkArchive } from '../../lib/snapshots/archive.ts';
import { archiveKeyOf, credentialKeyOf, folderOf, idAt } from '../../lib/snapshots/layout.ts';
import { keepSnapshots } from '../../lib/snapshots/plan.ts';
import { saveSnapshot } from '../../lib/snapshots/save.ts';
import { openStore } from '../../lib/snapshots/site.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';
import { startMoto } from '../support/moto.ts';
import { hastyClock, startRun } from '../support/steward.ts';
import { TYPES, useProducts } from '../tokens/products.ts';
import { fillPastOnePart } from './archives.ts';
import { BUCKET, startSavedEstate } from './estate.ts';

// Nomad's snapshot is one PUT, and Consul's a multipart upload.
const products = useProducts();
beforeAll(() => fillPastOnePart(products.consul.agent));

type Estate = Awaited<ReturnType<typeof startSavedEstate>>;

/** Stored objects that have been read once already. */
const checked = new WeakSet<object>();

/** Each archive in the bucket is listed, is whole, and has its credential. Gives their number. */
async function countWhole(estate: Estate) {
  const { store } = await estate.open();
  const listed = await store.list();
  const archives = estate.bucket.versions.map(({ Key }) => Key).filter((key) => key.endsWith('.snap'));
  expect(new Set(listed.map(({ key }) => key))).toEqual(new Set(archives));
  for (const snapshot of listed) {
    const stored = estate.bucket.versions.find(({ Key }) => Key === snapshot.key)!;
    if (!checked.has(stored)) await checkArchive(store.open(snapshot));
    checked.add(stored);
    await store.credentialOf(snapshot);
  }
  return listed.length;
}

describe.each(TYPES)('%s', (type) => {
  test.each([
    ['is refused', (n, at) => (n === at ? { status: 403 } : undefined)],
    ['loses its reply', (n, at) => (n === at ? 'lose' : undefined)],
    ['is the last to arrive', (n, at) => (n < at ? undefined : n === at ? 'lose' : { status: 403 })],
  ])('B1: whichever call %s, nothing broken is listed and a second run finishes', async (_, verdictOn) => {
    const estate = await startSavedEstate(products[type]);
    await estate.save('scheduled', { ahead: -40 * DAY });
    const recent = await estate.save('scheduled', { ahead: -DAY });
    const before = [...estate.bucket.versions];

    let calls = Infinity;
    for (let at = 0; at < calls; at++) {
      estate.bucket.versions = [...before];
      estate.bucket.uploads.clear();
      let made = 0;
      estate.toAws.onCall = estate.toCluster.onCall = () => verdictOn(made++, at) as any;
      const first = await estate.keep();
      estate.resetProxies();
      if (made <= at) calls = made;
      expect(await countWhole(estate)).toBeGreaterThan(first.saved.length);

      expect((await estate.keep()).failures).toEqual([]);
      expect(await countWhole(estate)).toBeGreaterThanOrEqual(2);
      expect((await estate.list()).at(-1)).toEqual(recent);

      // Whatever the first run left goes in its turn.
      const key = archiveKeyOf(folderOf(recent), idAt(Date.now() + 40 * DAY));
      for (const Key of [key, credentialKeyOf({ key, reason: 'scheduled', index: 1e9 })])
        estate.aws.s3.putObject({ Bucket: BUCKET, Key, Body: Buffer.from('a later one') });
      await estate.keep({ ahead: 40 * DAY });
      expect([estate.bucket.versions.length, estate.bucket.uploads.size]).toEqual([2, 0]);
    }
    expect(calls).toBeGreaterThanOrEqual(type === 'nomad' ? 11 : 14);
  });

  test.each(['end', 'destroy'])('B1: a stream that is cut by `%s` leaves nothing behind', async (cut) => {
    const estate = await startSavedEstate(products[type]);
    const saved = await estate.save();
    const whole = await buffer((await estate.open()).store.open(saved));
    let length = 0;
    const server = createServer((_, response) => {
      response.write(whole.subarray(0, length), () => response[cut]());
    });
    estate.declared.address = await listenOnLoopback(server);
    onTestFinished(() => void server.close());

    for (length of [0, 1, 300, whole.length >> 1, whole.length - 9, whole.length - 1]) {
      const { failures } = await estate.keep({ now: true });
      expect(failures).toMatchObject([{ code: cut === 'end' ? 'broken-snapshot' : 'unreachable' }]);
      expect([estate.bucket.versions.length, estate.bucket.uploads.size]).toEqual([2, 0]);
    }
    estate.declared.address = estate.toCluster.address;
    expect((await estate.keep({ now: true })).saved).toHaveLength(1);
  });
});

// Silence alone would end it after a minute.
test('the end of its run ends a save that S3 never answers', { timeout: 55_000 }, async () => {
  const estate = await startSavedEstate(products.consul);
  const { run, cluster, store } = await estate.open();
  estate.toAws.onCall = ({ path }) => {
    if (!path.includes('partNumber=1')) return 'pass';
    // As a second Ctrl-C does, through the same signal as the deadline.
    run.stop();
    run.stop();
    return new Promise(() => {});
  };
  await expect(saveSnapshot(run, cluster, store, 'manual')).rejects.toThrow(/deadline|interrupted/);
  estate.resetProxies();
  expect(await estate.list()).toEqual([]);
});

test("a wiped cluster's snapshots do not age out the last real one", async () => {
  const estate = await startSavedEstate(products.consul);
  const last = await estate.save('scheduled', { ahead: -50 * DAY });
  const wiped = await startConsul();
  onTestFinished(() => wiped.stop());
  estate.declared.address = wiped.address;
  estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf('credential'), SecretString: wiped.token });
  for (const days of [-49, -48, -1]) await estate.save('scheduled', { ahead: days * DAY });

  const { stdout, status } = await estate.cli()('snapshot', 'save', 'c', '--prune');
  expect(status).toBe(0);
  expect(stdout).toContain(`seems to have lost its state after the snapshot ${last.id}`);
  expect(stdout.match(/^Deleted/gm)).toHaveLength(1);
  expect(await estate.list()).toContainEqual(last);
  expect(await estate.cli()('snapshot', 'restore', 'c', '--yes')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(`Name ${last.id}`),
  });
});

test("moto's S3 agrees with the stand-in", async () => {
  const moto = await startMoto();
  onTestFinished(() => moto.stop());
  const s3 = new S3Client({ endpoint: moto.endpoint });
  const Bucket = BUCKET;
  await s3.send(new CreateBucketCommand({ Bucket }));
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
  const { address, token } = products.consul.agent;
  const cluster = { type: 'consul', address, credential: token, snapshots: { bucket: BUCKET } };
  const runAt = (days: number) =>
    startRun({ name: 'prod', clusters: { c: cluster } }, { aws: moto, clock: hastyClock(days * DAY) });
  const site = { account: '123456789012', region: 'us-east-1', stackBuckets: [] };
  const keep = (run) => keepSnapshots(run, { site, clusters: run.manifest.clusters, prune: true });

  expect((await keep(runAt(0))).failures).toMatchObject([{ code: 'public-bucket' }]);
  const PublicAccessBlockConfiguration = {
    BlockPublicAcls: true,
    BlockPublicPolicy: true,
    IgnorePublicAcls: true,
    RestrictPublicBuckets: true,
  };
  await s3.send(new PutPublicAccessBlockCommand({ Bucket, PublicAccessBlockConfiguration }));
  s3.destroy();
  for (const days of [-40, 0, 0]) expect((await keep(runAt(days))).failures).toEqual([]);

  const run = runAt(0);
  const store = await openStore(run, run.manifest.clusters[0]!);
  expect(await store.entries()).toMatchObject([{ versions: { length: 2 } }]);
  const newest = await store.find();
  expect(await checkArchive(store.open(newest))).toEqual({ index: newest.index, bytes: newest.bytes });
});
