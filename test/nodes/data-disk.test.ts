import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../lib/core/package-root.ts';
import { paste } from '../support/shell.ts';
import { cliIn, folderWith } from '../support/steward.ts';
import { api, aws, newSteward, nomad, terminated, useCluster } from './cluster.ts';
import { runStubbornJob, until } from './jobs.ts';

useCluster();

const example = (file: string) => readFileSync(packagePath('examples/data-disk', file), 'utf8');

test('the recipe: with `data_dir` on the data disk, a sticky job goes on with its data on a new instance', async () => {
  const disk = folderWith({});
  const launch = (instance: string) =>
    nomad.addClient({
      name: instance,
      nodePool: 'storage',
      meta: { instance },
      dataDir: join(disk, 'nomad'),
      config: example('client.hcl').replaceAll('/mnt/data', disk),
    });
  const keys = {
    ...parse(example('steward.yaml')).clusters.apps,
    address: nomad.address,
    credential: { secret: 'management' },
    instanceIdAttribute: '${meta.instance}',
  };
  const cli = cliIn({ 'steward.yaml': { name: 'prod', clusters: { apps: keys } } }, aws.env);
  const steward = newSteward(keys);
  const old = await launch('i-old');
  expect(await cli('apply', '--yes')).toMatchObject({ status: 0 });
  const [{ ID }] = await api('GET', '/v1/volumes?type=host');
  const file = join((await api('GET', `/v1/volume/host/${ID}`)).HostPath, 'data');
  writeFileSync(file, 'precious');
  const Volumes = { data: { Name: 'data', Type: 'host', Source: 'postgres', Sticky: true } };
  const job = await runStubbornJob(nomad, [old.nodeId], { NodePool: 'storage', group: { Volumes } });

  const { event } = steward.terminate('i-old');
  await steward.deliver([event]);
  await job.isSignalled(old.nodeId);
  job.letStop(old.nodeId);
  await steward.finish(event);
  await old.kill();
  await steward.finish(terminated('i-old'));

  const next = await launch('i-new');
  expect(next.nodeId).toBe(old.nodeId);
  const Rules = 'node { policy = "write" }\nagent { policy = "read" }';
  await api('POST', '/v1/acl/policy/host', { Name: 'host', Rules });
  const { SecretID } = await api('POST', '/v1/acl/token', { Type: 'client', Policies: ['host'] });
  job.holdAgain(next.nodeId);
  await paste(example('return-to-service.sh'), { NOMAD_ADDR: next.address, NOMAD_TOKEN: SecretID });
  await job.runsOn(next.nodeId);

  expect(await api('GET', '/v1/volumes?type=host')).toMatchObject([{ ID, State: 'ready' }]);
  expect([file.startsWith(disk), readFileSync(file, 'utf8')]).toEqual([true, 'precious']);
  await until(async () => expect(await cli('status', '--all')).toMatchObject({ status: 0 }));
  await next.kill();
});
