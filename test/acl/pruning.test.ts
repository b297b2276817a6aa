import { describe, expect, it } from 'vitest';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { startRun } from '../support/steward.ts';
import { api, aws, manifestWith, namesOf, objectsOf, sync, useCluster } from './cluster.ts';

describe.each([
  ['nomad', 'POST', 'node { policy = "read" }', { Type: 'client', Policies: ['held'] }],
  ['consul', 'PUT', 'operator = "read"', { Policies: [{ Name: 'held' }] }],
] as const)('%s', (product, method, rules, token) => {
  useCluster(product);

  it('A3: keeps what was taken up or made anew while the plan waited for its approval', async () => {
    const names = ['held', 'linked', 'remade', 'unused'];
    await sync({ policies: Object.fromEntries(names.map((name) => [name, { rules }])) });
    const run = startRun(manifestWith({}), { aws });
    const plan = await planAcl(run, { prune: true });
    expect(plan.steps.map(({ change }) => change.blocked)).toEqual(Array(4).fill(undefined));

    await api(method, 'acl/token', token);
    await api(method, 'acl/role', { Name: 'by-hand', Policies: [{ Name: 'linked' }] });
    const remade = (await objectsOf('policy')).find(({ Name }) => Name === 'remade');
    await api('DELETE', `acl/policy/${remade.ID ?? remade.Name}`);
    await api(method, product === 'nomad' ? 'acl/policy/remade' : 'acl/policy', {
      Name: 'remade',
      Rules: rules,
    });

    const { failures } = await applyAcl(run, plan);
    expect(await namesOf('policy')).toEqual(['held', 'linked', 'remade']);
    expect(Object.fromEntries(failures.map(({ subject, message }) => [subject, message]))).toEqual({
      'apps: policy held': expect.stringContaining('still used by token'),
      'apps: policy linked': expect.stringContaining('still used by role by-hand'),
      'apps: policy remade': expect.stringContaining('since the plan'),
    });
  });
});
