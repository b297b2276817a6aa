import { buffer } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { DAY, HOUR } from '../../lib/core/clock.ts';
import { checkArchive } from '../../lib/snapshots/archive.ts';
import { folderOf, idAt, urlOf } from '../../lib/snapshots/layout.ts';
import { openStore } from '../../lib/snapshots/site.ts';
import { TYPES, useProducts } from '../tokens/products.ts';
import { BUCKET, startSavedEstate } from './estate.ts';

const products = useProducts();

describe.each(TYPES)('%s', (type) => {
  it("saves the product's own file from the leader, beside the credential", async () => {
    const { agent } = products[type];
    const estate = await startSavedEstate(products[type]);
    const saved = await estate.save();
    await estate.save('before-restore');

    const { store } = await estate.open();
    expect((await store.list()).map(({ reason }) => reason)).toEqual(['before-restore', 'manual']);
    expect(await store.find()).toEqual(saved);
    expect(await checkArchive(store.open(saved))).toEqual({ index: saved.index, bytes: saved.bytes });
    expect((await store.credentialOf(saved)).secret_id.reveal()).toBe(agent.token);
    expect(estate.toCluster.calls.filter(({ path }) => path.includes('stale'))).toEqual([]);

    const url = `${agent.address}/v1/${type === 'nomad' ? 'operator/' : ''}snapshot`;
    const headers = { authorization: `Bearer ${agent.token}` };
    const restored = await fetch(url, { method: 'PUT', headers, body: await buffer(store.open(saved)) });
    expect(restored.status).toBe(200);
  });

  it.each([
    ['before it asks', /snapshot/],
    ['once the snapshot is taken', /token\/self/],
  ])('stores the new credential, if the old one is revoked %s', async (_, moment) => {
    const estate = await startSavedEstate(products[type]);
    await estate.init();
    const old = estate.stored('credential');
    estate.toCluster.onCall = async ({ path }) => {
      if (!moment.test(path)) return undefined;
      estate.toCluster.onCall = undefined;
      await estate.rotate('credential', { revokeOld: true });
      return undefined;
    };
    const saved = await estate.save();

    expect(await products[type].manages(old.secret_id)).toBe(false);
    const { store } = await estate.open();
    expect(await store.list()).toEqual([saved]);
    expect((await store.credentialOf(saved)).secret_id.reveal()).toBe(estate.stored('credential').secret_id);
  });
});

it('saves and lists from the CLI', async () => {
  const estate = await startSavedEstate(products.nomad);
  const steward = estate.cli();
  const saved = await steward('snapshot', 'save', 'c');
  expect(saved).toMatchObject({ status: 0, stderr: '', stdout: expect.stringContaining(`s3://${BUCKET}/`) });
  expect((await steward('snapshot', 'list', 'c')).stdout).toMatch(/^\d{8}-\d{6}-\d{3} +0m +manual +\d+ /m);
});

it('finds the old snapshots once the bucket or the folder has changed, or the key is gone', async () => {
  const estate = await startSavedEstate(products.consul);
  const saved = await estate.save();
  const folder = urlOf(folderOf(saved));
  const listFrom = async (from?: string) => {
    const { run, cluster } = await estate.open();
    return (await openStore(run, cluster, from)).list();
  };

  estate.declared.credential = { secret: 'renamed' };
  expect((await estate.cli()('snapshot', 'list', 'c')).stderr).toContain(`--from: ${folder}`);
  estate.declared.snapshots = { bucket: 'theirs', bucketOwner: '210987654321' };
  expect(await listFrom(folder)).toEqual([saved]);
  await expect(listFrom()).rejects.toThrow('Check its name');
  delete estate.declared.snapshots;
  const steward = estate.cli();
  expect((await steward('snapshot', 'list', 'c', '--from', `s3://${BUCKET}`)).stderr).toContain(folder);
  expect((await steward('snapshot', 'list', 'c', '--from', folder)).stdout).toContain(saved.id);
});

it.each([
  ['public', { blocksPublicAccess: false }, 'public-bucket'],
  ["another account's", { owner: '210987654321' }, 'AccessDenied'],
])('writes nothing to a bucket that is %s', async (_, settings, code) => {
  const estate = await startSavedEstate(products.consul);
  Object.assign(estate.bucket, settings);
  await expect(estate.save()).rejects.toMatchObject({ code });
  expect(await estate.keep()).toMatchObject({ failures: [{ code }], events: [{ type: 'Snapshot Failed' }] });
  expect(estate.bucket.versions).toEqual([]);

  Object.assign(estate.bucket, { blocksPublicAccess: true, owner: '210987654321' });
  estate.declared.snapshots.bucketOwner = '210987654321';
  expect((await estate.keep()).saved).toHaveLength(1);
});

it.each([true, false])(
  'B1: frees what has expired, and nothing else (versioning: %s)',
  async (isVersioned) => {
    const estate = await startSavedEstate(products.consul);
    const { aws, bucket } = estate;
    bucket.isVersioned = isVersioned;
    const longAgo = { ahead: -40 * DAY };
    const [expired, removed] = [await estate.save('manual', longAgo), await estate.save('manual', longAgo)];
    aws.s3.deleteObject({ Bucket: BUCKET, Key: removed.key });
    const folder = folderOf(expired).prefix;
    const others = [
      `${folder}before-upgrade.snap`,
      expired.key.replace('/c.', '/c2.'),
      expired.key.replace(/c\.\w+\//, 'c.00000000/'),
      expired.key.replace('123456789012', '210987654321'),
      // Enough for a second page, which then holds the newest.
      ...Array.from({ length: 1000 }, (_, n) => `${folder}${expired.id}.${n}`),
    ];
    for (const Key of others) aws.s3.putObject({ Bucket: BUCKET, Key, Body: Buffer.from('theirs') });
    const running = [`${folder}${idAt(Date.now() - HOUR)}.snap`, `${folder}theirs`];
    for (const Key of [`${folder}${idAt(Date.now() - 2 * DAY)}.snap`, ...running])
      aws.s3.createMultipartUpload({ Bucket: BUCKET, Key });

    const [newest] = (await estate.keep()).saved;
    const second = await estate.keep();

    expect(second).toMatchObject({ saved: [], failures: [], events: [{ detail: { id: expired.id } }] });
    const left = bucket.versions.map(({ Key }) => Key).filter((key) => !key.includes(newest!.id));
    expect(left.toSorted()).toEqual(others.toSorted());
    expect([...bucket.uploads.values()].map(({ Key }) => Key)).toEqual(running);
    expect((await estate.list()).map(({ id }) => id)).toEqual([newest!.id]);
  },
);

it('B1: the last good snapshot outlives `keep` while saving fails, and `status --all` is not healthy', async () => {
  const estate = await startSavedEstate(products.consul, { tokens: {} });
  const status = async () => JSON.parse((await estate.cli()('--json', 'status', '--all')).stdout);
  const last = await estate.save('scheduled', { ahead: -90 * DAY });
  estate.toCluster.onCall = () => ({ status: 500, body: 'no space left on device' });
  expect(await estate.keep()).toMatchObject({ saved: [], failures: [{ code: 'rejected' }] });
  expect(await estate.list()).toEqual([last]);

  estate.resetProxies();
  expect(await status()).toMatchObject({
    healthy: false,
    snapshots: [{ state: 'overdue', createTime: last.time }],
  });
  await estate.save('scheduled', { ahead: -1.5 * HOUR });
  expect(await estate.cli()('status', '--all')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/c: newest snapshot +due, 1h 30m old/),
  });
});
