import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { sendSnapshot } from '../../lib/snapshots/send.ts';
import { verifySnapshot } from '../../lib/snapshots/verify.ts';
import { startThrowaway } from '../../sandbox/agents/throwaway.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { runningProcesses } from '../../sandbox/processes/process-tree.ts';
import { startProxy } from '../support/proxy.ts';
import { folderWith } from '../support/steward.ts';
import { TYPES } from '../tokens/products.ts';
import { BUCKET } from './estate.ts';
import { startCluster, startRestorable } from './restoring.ts';

const commandOf = (pid: number): string => {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
};

const leftIn = (folder: string) => [
  ...readdirSync(folder).filter((name) => name.startsWith('steward-')),
  ...runningProcesses().filter(({ pid }) => commandOf(pid).includes(folder)),
];

describe.each(TYPES)('on %s', (type) => {
  test('verify says what a snapshot holds, calls no cluster and leaves nothing, even if it is killed', async () => {
    const cluster = await startCluster(type);
    const estate = await startRestorable(cluster, { tokens: {} });
    await Promise.all([cluster.write('one', 'a'), cluster.write('two', 'b')]);
    await estate.save();
    estate.resetProxies();
    const TMPDIR = folderWith({});
    const steward = estate.cli({ TMPDIR });

    const { stdout, ...rest } = await steward('snapshot', 'verify', 'c', '--json');
    expect(rest).toEqual({ status: 0, stderr: '' });
    const holds = type === 'nomad' ? { variables: 2, jobs: 0, tokens: 2 } : { keys: 2, tokens: 3 };
    expect(JSON.parse(stdout)).toMatchObject({ holds, warnings: [] });
    expect([estate.toCluster.calls, leftIn(TMPDIR)]).toEqual([[], []]);

    const env = { ...cleanEnvironment(), ...estate.aws.env, AWS_ENDPOINT_URL: estate.toAws.address, TMPDIR };
    const command = [packagePath('dist/cli/steward.js'), 'snapshot', 'verify', 'c'];
    for (const signal of ['SIGINT', 'SIGKILL'] as const) {
      // The second read of the archive is the one that is sent to the server.
      let reads = 0;
      const child = spawn(process.execPath, command, { cwd: steward.cwd, env, stdio: 'ignore' });
      let meanwhile: unknown[] = [];
      estate.toAws.onCall = ({ path }) => {
        if (!path.includes('.snap?') || ++reads < 2) return 'pass';
        meanwhile = leftIn(TMPDIR);
        child.kill(signal);
        return 'stall';
      };
      await once(child, 'exit');
      // The folder, the server and its watcher.
      expect(meanwhile).toHaveLength(3);
      await expect.poll(() => leftIn(TMPDIR), { timeout: 10_000 }).toEqual([]);
    }
  });
});

test('verify fails for a snapshot that its credential does not open', async () => {
  const estate = await startRestorable(await startCluster('consul'), { tokens: {} });
  await estate.save();
  const { Key, parts } = estate.bucket.versions.find((one) => one.Key.endsWith('.json'))!;
  const wrong = { ...JSON.parse(parts!.join('')), secret_id: crypto.randomUUID() };
  estate.aws.s3.putObject({ Bucket: BUCKET, Key, Body: Buffer.from(JSON.stringify(wrong)) });

  const { run, cluster, store } = await estate.open();
  await expect(verifySnapshot(run, cluster, store, await store.find(), startThrowaway)).rejects.toThrow(
    'is refused in it',
  );
});

/** Loads the estate's snapshot into a throwaway server that the test can look at. */
async function load(estate, type) {
  const server = await startThrowaway(type);
  onTestFinished(server.stop);
  const { run, cluster, store } = await estate.open();
  const snapshot = await estate.save();
  const client = await run.connect({ ...cluster, address: server.address }, new Sensitive(server.token));
  return { server, send: () => sendSnapshot(client, type, store, snapshot) };
}

test("the throwaway Nomad calls no KMS of the snapshot's, and says that it lacks the keys", async () => {
  // Stands in for Vault's transit engine, and wraps nothing.
  const vault = await startProxy('http://127.0.0.1:1');
  onTestFinished(vault.stop);
  vault.onCall = ({ body }) => {
    const { plaintext, ciphertext } = JSON.parse(body || '{}');
    return {
      status: 200,
      body: { data: { ciphertext: `vault:v1:${plaintext}`, plaintext: ciphertext?.slice(9) } },
    };
  };
  const config = `keyring "transit" {\nactive = true\naddress = "${vault.address}"\ntoken = "t"\nkey_name = "k"\nmount_path = "transit/"\ndisable_renewal = "true"\n}`;
  const cluster = await startCluster('nomad', { config });
  const estate = await startRestorable(cluster, { tokens: {} });
  await cluster.write('key', 'locked');
  await estate.save();
  const calls = vault.calls.length;
  expect(calls).toBeGreaterThan(0);

  const { stderr } = await estate.cli()('snapshot', 'verify', 'c');
  expect(stderr).toContain('does not decrypt its variables');
  expect(vault.calls).toHaveLength(calls);
});

test('the throwaway Nomad schedules nothing, and knows no other server', async () => {
  const cluster = await startCluster('nomad');
  const { server, send } = await load(await startRestorable(cluster, { tokens: {} }), 'nomad');
  await send();
  const api = (path: string) => server.api('GET', path, undefined, cluster.agent.token);
  expect(await api('/v1/agent/schedulers')).toMatchObject({ schedulers: [] });
  expect(await api('/v1/status/peers')).toEqual([
    expect.not.stringContaining(String(await cluster.api('GET', '/v1/status/peers'))),
  ]);
  expect(await api('/v1/agent/members')).toMatchObject({ Members: [{}] });
});

test("the throwaway Consul does not start the snapshot's certificate authority", async () => {
  const cluster = await startCluster('consul', { config: 'connect { enabled = true }' });
  const { server, send } = await load(await startRestorable(cluster, { tokens: {} }), 'consul');
  await send();
  const configuration = server.api('GET', '/v1/connect/ca/configuration', undefined, cluster.agent.token);
  await expect(configuration).rejects.toThrow('Connect must be enabled');
});
