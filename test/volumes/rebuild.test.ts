import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { paste } from '../support/shell.ts';
import { cliIn } from '../support/steward.ts';
import { aws, deploy, fileIn, manifestWith, nomad, until, useCluster, volumesNamed } from './cluster.ts';

useCluster([{}]);

test('D1: after a rebuild no function can make a volume, until each is registered or given up', async () => {
  const [client] = nomad.clients;
  const volumes = {
    db: { pluginId: 'mkdir' },
    logs: { pluginId: 'mkdir' },
    cache: { pluginId: 'mkdir', count: 'all' },
  };
  const keys = { credential: { secret: 'credential' }, volumes };
  const files = { 'steward.yaml': manifestWith(keys) };
  const withToken = (NOMAD_TOKEN: string) => cliIn(files, { ...aws.env, NOMAD_TOKEN });
  const deployed = deploy('prod', keys);
  expect((await withToken(nomad.token)('init', 'apps')).status).toBe(0);
  await deployed.invoke({});
  const file = await fileIn('db');

  await nomad.rebuild();
  const refused = await cliIn(files, aws.env)('init', 'apps', '--bootstrap');
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining('these volumes: db, logs.') });

  const NOMAD_TOKEN = await nomad.bootstrap();
  await client.kill();
  rmSync(join(client.dataDir, 'client', 'state.db'));
  await client.restart();
  const steward = withToken(NOMAD_TOKEN);
  expect(await steward('init', 'apps')).toMatchObject({ status: 1 });
  await expect(deployed.invoke({})).rejects.toThrow();
  expect(deployed.published('Failed')).toMatchObject([
    { error: { code: 'denied', message: expect.stringContaining('After a rebuild') } },
  ]);
  expect(await volumesNamed('db')).toEqual([]);

  const [register] = /printf .*"db".*/.exec(refused.stderr)!;
  const filledIn = register.replace('NODE_ID', client.nodeId).replace('PATH', dirname(file));
  await paste(filledIn, { NOMAD_ADDR: nomad.address, NOMAD_TOKEN });
  expect((await steward('init', 'apps')).stderr).toContain('these volumes: logs.');
  expect((await steward('init', 'apps', '--accept-empty', 'log')).stderr).toContain('logs');
  expect(await steward('init', 'apps', '--accept-empty', 'logs')).toMatchObject({ status: 0 });

  await until(() => deployed.invoke({}));
  const [db, ...others] = await volumesNamed('db');
  expect([readFileSync(join(db.HostPath, 'data'), 'utf8'), others]).toEqual(['precious', []]);
  expect(await steward('status', '--all')).toMatchObject({ status: 0 });
});
