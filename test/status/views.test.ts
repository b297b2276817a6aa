import { expect, test } from 'vitest';
import { deployFunction } from '../../sandbox/deployment.ts';
import { addNode, api, aws, newSteward, toAws, toNomad, useCluster } from '../nodes/cluster.ts';
import { cliIn } from '../support/steward.ts';

useCluster();

const readsAws = ({ target, body, path }) =>
  /\.(Describe|Get|List)/.test(target ?? '') ||
  /(^|&)Action=Describe/.test(body) ||
  path.includes('/functions/');

test('no view of any job writes, although each has work to show', async () => {
  const node = await addNode('leaving');
  const group = newSteward();
  const { name } = group;
  const apps: any = {
    type: 'nomad',
    address: toNomad.address,
    credential: { secret: 'management' },
    instanceIdAttribute: '${meta.instance}',
    policies: { reader: { rules: 'node { policy = "read" }' }, gone: { rules: 'agent { policy = "read" }' } },
    tokens: {
      ci: { policies: 'reader', rotation: { grace: '0s' }, deliver: [{ nomadVariable: { path: 'ci' } }] },
      web: { policies: 'reader', rotation: { grace: '0s' } },
    },
  };
  const manifest = { name, clusters: { apps } };
  const before = cliIn({ 'steward.yaml': manifest }, aws.env);
  expect((await before('apply', '--yes', '--create')).status).toBe(0);
  expect((await before('rotate', 'apps/web')).status).toBe(0);

  await api('DELETE', '/v1/var/ci');
  group.terminate(node.instanceId);
  delete apps.policies.gone;
  apps.policies.reader.rules = 'node { policy = "write" }';
  apps.tokens.web.expirationTtl = '20h';
  apps.tokens.fresh = { policies: 'reader' };
  Object.assign(apps, { prune: true, volumes: { data: { pluginId: 'mkdir' } }, nodes: {} });

  const writes: string[] = [];
  const refuse = ({ method, path, target }) => {
    writes.push(target ?? `${method} ${path}`);
    return { status: 403, body: 'Permission denied' };
  };
  toNomad.onCall = (call) => (call.method === 'GET' ? 'pass' : refuse(call));
  toAws.onCall = (call) => (readsAws(call) ? 'pass' : refuse(call));
  const environment = {
    AWS_ENDPOINT_URL: toAws.address,
    STEWARD_AUTO_SCALING_GROUPS: JSON.stringify([name]),
  };
  const steward = cliIn({ 'steward.yaml': manifest }, { ...aws.env, ...environment });

  async function shownBy(...view: string[]) {
    const { changes, tokens = [] } = JSON.parse((await steward('--json', ...view)).stdout);
    return namesIn([...changes, ...tokens.filter(({ action }) => action)]);
  }
  const namesIn = (changes) => changes.map(({ action, name: what }) => `${action} ${what}`).toSorted();
  const dryRunOf = async (kind: string): Promise<any> =>
    deployFunction(aws, manifest, kind, { environment }).invoke({ dryRun: true, throwOnFailure: false });
  const acl = ['delete gone', 'update reader'];
  const tokens = ['create fresh', 'delete web', 'update ci', 'update web'];
  const volumes = [`create data on leaving (${node.nodeId.slice(0, 8)})`];

  expect(await shownBy('plan', '--create')).toEqual([...acl, ...tokens, ...volumes].toSorted());
  expect(await shownBy('status', '--all')).toEqual([...acl, ...volumes].toSorted());
  expect(await shownBy('sweep', '--dry-run')).toEqual(tokens);
  expect(await shownBy('diff', `${before.cwd}/steward.yaml`)).toContain('update reader');
  expect(namesIn((await dryRunOf('sync-acl')).changes)).toEqual(acl);
  expect(namesIn((await dryRunOf('sweep-tokens')).changes)).toEqual(tokens);
  expect(namesIn((await dryRunOf('provision-volumes')).changes)).toEqual(volumes);
  expect((await dryRunOf('drain-nodes')).changes).toHaveLength(1);
  expect(await shownBy('plan', '--remote')).toEqual([...acl, ...tokens, ...volumes].toSorted());
  expect(writes).toEqual([]);

  await steward('apply', '--yes', '--only', 'acl');
  expect(writes).not.toEqual([]);
});
