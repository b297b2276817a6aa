import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { ON_CALL, startCluster, startRestorable } from './restoring.ts';

const reader = { policies: ['reader'] };
const SUCCESS = { status: 0 };
const until = (check: () => Promise<unknown>) => vi.waitFor(check, { timeout: 90_000, interval: 500 });

/** Invokes a function again and again, until `work` has ended. It fails while the cluster refuses it. */
async function keepRunning(deployed, work: Promise<unknown>) {
  const ended = work.then(() => true);
  do await deployed.invoke({}).catch(() => undefined);
  while (!(await Promise.race([ended, setTimeout(100, false)])));
}

/** Saves, rotates everything three times, destroys the servers' data, and restores with AWS access alone. */
async function liveThrough(cluster, estate) {
  await cluster.write('precious', 'saved');
  const [issued, byHand] = [await estate.issue(), await cluster.mintByHand('left behind')];
  expect(await estate.cli()('snapshot', 'save', 'c')).toMatchObject(SUCCESS);

  const revoked = [issued.SecretID, estate.stored('leaving').secret_id];
  await cluster.remove(issued.AccessorID);
  await cluster.remove(byHand.AccessorID);
  await cluster.remove(estate.stored('leaving').accessor_id);
  delete estate.declared.tokens.leaving;
  for (let round = 0; round < 3; round++) revoked.push(...(await estate.revoke('ci', 'credential')));
  await cluster.write('precious', 'lost');
  await cluster.rebuild();

  const functions = ['sweep-tokens', 'sync-acl'].map((name) => estate.deploy(name));
  const steward = estate.cli();
  const restoring = steward('snapshot', 'restore', 'c', '--yes');
  await Promise.all(functions.map((one) => keepRunning(one, restoring)));
  const restored = await restoring;
  expect(restored).toMatchObject({ ...SUCCESS, stderr: '' });
  expect(restored.stdout).toContain(byHand.AccessorID);
  expect(await cluster.works(estate.stored().secret_id)).toBe(true);
  for (const secret of revoked) {
    expect(await cluster.works(secret)).toBe(false);
    expect(restored.stdout).not.toContain(secret);
  }
  await until(async () => expect(await steward('status', '--all')).toMatchObject(SUCCESS));
}

test('B2: three Nomad servers come back from nothing, with the job and its data', async () => {
  const cluster = await startCluster('nomad', { servers: 3, clients: 1 });
  const estate = await startRestorable(cluster, {
    tokens: {
      ci: { ...reader, deliver: [{ nomadVariable: { path: 'delivered', item: 'token' } }] },
      leaving: reader,
    },
    access: ON_CALL,
    volumes: { db: { pluginId: 'mkdir' } },
  });
  estate.declared.variables = {
    copied: { items: { token: { secret: estate.secretOf(), field: 'secret_id' } } },
  };
  await estate.deployRotation();
  expect(await estate.cli()('apply', '--yes', '--force')).toMatchObject(SUCCESS);

  const [{ ID }] = await cluster.api('GET', '/v1/volumes?type=host');
  const { HostPath } = await cluster.api('GET', `/v1/volume/host/${ID}`);
  const [data, copy] = [join(HostPath, 'data'), join(HostPath, 'copy')];
  writeFileSync(data, 'precious');
  const Config = { command: 'sh', args: ['-c', `while cp ${data} ${copy}; do sleep 1; done`] };
  const task = { Name: 'copy', Driver: 'raw_exec', Config, Resources: { CPU: 10, MemoryMB: 16 } };
  const group = { Name: 'g', Tasks: [task], Volumes: { v: { Name: 'v', Type: 'host', Source: 'db' } } };
  await cluster.api('PUT', '/v1/jobs', { Job: { ID: 'shop', TaskGroups: [group] } });
  const runs = async () => {
    const allocations = await cluster.api('GET', '/v1/job/shop/allocations');
    expect(allocations.map(({ ClientStatus }) => ClientStatus)).toContain('running');
  };
  await until(runs);

  await liveThrough(cluster, estate);

  expect(await cluster.read('precious')).toBe('saved');
  for (const path of ['delivered', 'copied'])
    expect((await cluster.api('GET', `/v1/var/${path}`)).Items.token).toBe(estate.stored().secret_id);
  expect(await cluster.api('GET', '/v1/volumes?type=host')).toMatchObject([{ ID, State: 'ready' }]);
  // The snapshot says that it runs, so only its work shows that it does.
  writeFileSync(copy, '');
  await until(async () => expect(readFileSync(copy, 'utf8')).toBe('precious'));
  await until(runs);
}, 240_000);

test('B2: Consul comes back from nothing, with its keys', async () => {
  const cluster = await startCluster('consul');
  const estate = await startRestorable(cluster, { tokens: { ci: reader, leaving: reader }, access: ON_CALL });
  await estate.deployRotation();
  await liveThrough(cluster, estate);

  expect(await cluster.read('precious')).toBe('saved');
});
