import { buffer } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { checkArchive } from '../../lib/snapshots/archive.ts';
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
});

it('saves and lists from the CLI', async () => {
  const estate = await startSavedEstate(products.nomad);
  const steward = estate.cli();
  const saved = await steward('snapshot', 'save', 'c');
  expect(saved).toMatchObject({ status: 0, stderr: '', stdout: expect.stringContaining(`s3://${BUCKET}/`) });
  expect((await steward('snapshot', 'list', 'c')).stdout).toMatch(/^\d{8}-\d{6}-\d{3} +0m +manual +\d+ /m);
});
