import { expect, test } from 'vitest';
import { deployFunction } from '../../sandbox/deployment.ts';
import { cliIn } from '../support/steward.ts';
import { api, aws, directory, manifestWith, nomad, until, useCluster } from '../volumes/cluster.ts';

useCluster([{ name: 'db' }]);

test('a credential that Steward rotates is not "expiring" when the manifest names it by its ARN', async () => {
  const keys = { tokens: { volumes: { type: 'management' } } };
  const rotated = await cliIn({ 'steward.yaml': manifestWith(keys) }, aws.env)('rotate', '--all', '--create');
  expect(rotated.status).toBe(0);

  const { ARN } = aws.secrets.describeSecret({ SecretId: 'prod/apps/volumes' });
  const manifest = manifestWith({ ...keys, volumeCredential: { secret: ARN } });
  const { stdout } = await cliIn({ 'steward.yaml': manifest }, aws.env)('--json', 'status', '--all');
  expect(JSON.parse(stdout).credentials).toMatchObject([
    { name: 'credential', state: 'healthy' },
    { name: 'volumeCredential', state: 'healthy' },
  ]);
});

test("--all sees drift, a refused credential and the database's node down, here and through the functions", async () => {
  const keys = {
    policies: { reader: { rules: 'node { policy = "read" }' } },
    volumes: { postgres: { hostPath: directory('postgres') } },
  };
  const manifest = manifestWith(keys);
  const steward = cliIn({ 'steward.yaml': manifest }, aws.env);
  for (const name of ['sync-acl', 'provision-volumes']) deployFunction(aws, manifest, name);
  expect((await steward('apply', '--yes')).status).toBe(0);
  expect(await steward('status', '--all')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Everything is healthy'),
  });

  const refused = manifestWith({ ...keys, volumeCredential: '00000000-0000-4000-8000-000000000000' });
  expect(await cliIn({ 'steward.yaml': refused }, aws.env)('status', '--all')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('apps: volumeCredential is dead'),
  });

  const [client] = nomad.clients;
  await client.kill();
  await until(async () => expect((await api('GET', `/v1/node/${client.nodeId}`)).Status).toBe('down'));
  expect(await steward('status')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('status --all'),
  });
  expect(await steward('status', '--all')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(
      /host volume postgres is unavailable\n.*Its node db \(\w+\) is down.*\n +Run: +steward exec apps\/credential -- nomad node status/,
    ),
  });

  await api('POST', '/v1/acl/policy/reader', { Name: 'reader', Rules: 'node { policy = "write" }' });
  const remote = await cliIn({}, aws.env)('--json', 'status', '--all', '--remote', '--name', 'prod');
  expect(JSON.parse(remote.stdout)).toMatchObject({
    healthy: false,
    volumes: [{ name: 'host volume postgres', state: 'unavailable' }],
    changes: [{ kind: 'policy', name: 'reader', action: 'update' }],
    failures: [],
  });
});
