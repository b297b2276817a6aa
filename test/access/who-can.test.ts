import { describe, expect, it } from 'vitest';
import { bind, jwtMethod } from '../acl/declarations.ts';
import { cliIn } from '../support/steward.ts';
import { startEstate } from '../tokens/estate.ts';
import { useProducts } from '../tokens/products.ts';

const products = useProducts();

const listed = ({ stdout }) =>
  JSON.parse(stdout).grantees.map(
    ({ kind, name, via, doubts }) => `${kind} ${name}: ${doubts ? 'cannot judge' : via}`,
  );

describe('on Nomad', () => {
  const submitting = (name: string) => `namespace "${name}" { capabilities = ["submit-job"] }`;
  const post = (path: string, body: object): Promise<any> => products.nomad.api('POST', `/v1/${path}`, body);
  const putPolicy = (Name: string, Rules: string) => post(`acl/policy/${Name}`, { Name, Rules });
  const mint = (Name: string, ...Policies: string[]) => post('acl/token', { Name, Type: 'client', Policies });

  it('X1, X2: who-can, plan and audit cover what is declared and what is made by hand', async () => {
    await putPolicy('wild', submitting('*'));
    await putPolicy('fence', 'namespace "payments" { policy = "deny" }');
    await putPolicy('ops', 'operator { policy = "write" }');
    await post('acl/role', { Name: 'by-hand', Policies: [{ Name: 'wild' }] });
    const estate = await startEstate(products.nomad, {
      namespaces: { payments: {} },
      policies: { deploy: { rules: submitting('payments') } },
      roles: { engineers: { policies: 'deploy' } },
      authMethods: { sso: jwtMethod([bind('web', 'engineers')]) },
      tokens: { ci: { roles: 'engineers' } },
    });
    expect(await estate.cli()('apply', '--yes', '--create')).toMatchObject({ status: 0 });
    const [terraform, fenced, ops] = [
      await mint('terraform', 'wild'),
      await mint('fenced', 'deploy', 'fence'),
      await mint('ops', 'ops'),
    ];
    estate.deploy('sweep-tokens');
    const steward = cliIn({ 'steward.yaml': estate.manifest }, estate.aws.env);
    const question = ['--json', 'who-can', 'c', 'submit-job', 'namespace/payments'];
    const [local, remote, variable, audit] = await Promise.all([
      steward(...question),
      steward(...question, '--remote'),
      steward('--json', 'who-can', 'c', 'read', 'variable/nomad/jobs/web', '--namespace', 'paymnets'),
      steward('--json', 'audit'),
    ]);

    expect(listed(local)).toEqual([
      'login a login to sso (value.team == "web"): role engineers > policy deploy',
      'token Bootstrap Token: management',
      'token c/ci: role engineers > policy deploy',
      'token terraform: policy wild',
    ]);
    expect(JSON.parse(local.stdout)).toMatchObject({
      grantees: { 3: { accessorId: terraform.AccessorID } },
      unseen: expect.arrayContaining([expect.stringMatching(/^1 other token can get any token/)]),
    });
    expect(remote).toEqual(local);
    expect(listed(variable)).toContain('workload job web in namespace paymnets: its own path');
    expect(variable.stderr).toContain('has no namespace "paymnets". Did you mean "payments"?');

    const { tokens, unowned } = JSON.parse(audit.stdout);
    expect(tokens.find(({ accessorId }) => accessorId === ops.AccessorID).findings).toContain('management');
    expect(unowned.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
      'policy fence',
      'policy ops',
      'policy reader',
      'policy wild',
      'role by-hand',
    ]);

    // Only the cluster knows the hand-made tokens, and the policy that the declared one is to get.
    estate.declared.policies.deploy.rules += submitting('shop');
    estate.declared.tokens.ci.policies = 'ops';
    const plan = await estate.cli()('plan');
    const holders = `role engineers, a login to sso (value.team == "web"), token ci and token ${fenced.AccessorID.slice(0, 8)} (fenced)`;
    expect(plan.stdout).toContain(`! ${holders} gain submit-job in namespace shop`);
    expect(plan.stdout).toContain('! token ci gains write on operator');
    expect(plan.stderr).toContain('names the namespace "shop", which is neither declared nor in the cluster');
  });
});

it("X1: who-can follows Consul's identities and datacenters, and does not say no of a rule that it does not know", async () => {
  const put = (path: string, body: object) => products.consul.api('PUT', `/v1/acl/${path}`, body);
  const Rules = 'service_prefix "w" { policy = "write" }';
  await put('policy', { Name: 'here', Rules });
  await put('policy', { Name: 'there', Rules, Datacenters: ['dc2'] });
  await put('policy', { Name: 'later', Rules: 'service "web" { policy = "read" routes = "write" }' });
  for (const Name of ['there', 'later']) await put('token', { Description: Name, Policies: [{ Name }] });
  await put('token', { Description: 'web', ServiceIdentities: [{ ServiceName: 'web' }] });
  await put('token/00000000-0000-0000-0000-000000000002', { Policies: [{ Name: 'here' }] });
  const { address, token } = products.consul.agent;
  const steward = cliIn({}, { CONSUL_HTTP_ADDR: address, CONSUL_HTTP_TOKEN: token });

  expect(listed(await steward('--json', 'who-can', 'consul', 'write', 'service/web'))).toEqual([
    'anonymous anyone with no token: policy here',
    'token later: cannot judge',
    'token Master Token: policy global-management',
    'token web: service identity web',
  ]);
});
