import { expect, it } from 'vitest';
import { parse } from 'yaml';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import {
  agent,
  api,
  attempt,
  aws,
  bind,
  expectQuiet,
  jwtMethod,
  logIn,
  manifestWith,
  oidcMethod,
  postPolicy,
  READ,
  sync,
  useCluster,
} from '../acl/cluster.ts';
import { cliIn } from '../support/steward.ts';

// What differs on a real 1.9.7. `npm run test:older-nomad` runs all the rest there.
useCluster('nomad', { version: '1.9.7' });

const stewardWith = (keys: object) => cliIn({ 'steward.yaml': manifestWith(keys) }, aws.env);

it('import prints the ACL objects of a Nomad that has no dynamic host volumes', async () => {
  await postPolicy('read');
  const { status, stdout } = await stewardWith({})('import');
  expect([status, parse(stdout).clusters.apps.policies]).toEqual([0, { read: { rules: READ } }]);
});

it('a host volume, or a right to one, names the version that it needs', async () => {
  expect(await stewardWith({ volumes: { data: { pluginId: 'mkdir' } } })('plan')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Nomad 1.10'),
  });
  const rules = 'namespace "default" { capabilities = ["host-volume-read"] }';
  expect((await attempt({ policies: { volumes: { rules } } })).failures[0].message).toContain(
    'need Nomad 1.10',
  );
});

it("a pool's TTL names the version that it needs, unless it is the default", async () => {
  const { failures } = await attempt({
    nodePools: { a: { nodeIdentityTtl: '1h' }, b: { nodeIdentityTtl: '1d' } },
  });
  expect(failures).toMatchObject([
    { message: expect.stringContaining('`nodeIdentityTtl` (it needs Nomad 1.11)') },
  ]);
});

// Last, since it upgrades the server.
it('A1: a field that is dropped fails the sync once and locks nobody out, and is sent again after an upgrade', async () => {
  const keys = {
    policies: { read: { rules: READ } },
    authMethods: {
      ci: jwtMethod([bind('web', 'read', 'policy')], { oidcEnablePkce: true }),
      sso: oidcMethod({ oidcClientSecret: 'kept', oidcClientAssertion: { keySource: 'nomad' } }),
    },
  };
  const reasons = ['oidcEnablePkce', 'oidcClientAssertion'].map((key) =>
    expect.stringContaining(`does not keep \`config.${key}\` (it needs Nomad 1.10).`),
  );
  const { failures } = await attempt(keys);
  expect(failures.map(({ message }) => message)).toEqual(expect.arrayContaining(reasons));
  expect(await logIn('web')).toMatchObject({ Policies: ['read'] });
  expect((await expectQuiet(keys)).warnings).toEqual(reasons);

  await (agent as Nomad).upgrade();
  expect((await sync(keys)).outcomes).toEqual([
    'applied update auth method ci',
    'applied update auth method sso',
  ]);
  expect((await api('GET', 'acl/auth-method/ci')).Config.OIDCEnablePKCE).toBe(true);
  expect((await expectQuiet(keys)).warnings).toEqual([]);
});
