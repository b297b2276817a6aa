import { beforeEach, describe, expect, it } from 'vitest';
import { DAY } from '../../lib/core/clock.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { isFault } from '../../lib/reconcile/plan.ts';
import { planDisowning } from '../../lib/sync/disown.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { syncClusters } from '../../lib/sync/sync.ts';
import { hastyClock, startRun } from '../support/steward.ts';
import { selfSigned } from './certificate.ts';
import {
  agent,
  api,
  attempt,
  aws,
  bind,
  expectQuiet,
  jwtMethod,
  ledger,
  logIn as logInToNomad,
  manifestWith,
  namesOf,
  objectsOf,
  plan,
  proxy,
  putSecret,
  READ,
  snapshot,
  sync,
  useCluster,
  WRITE,
} from './cluster.ts';
import { serviceAccountToken, startKubernetes } from './kubernetes.ts';

let kubernetes: object;
beforeEach(async () => {
  kubernetes = {
    host: await startKubernetes(),
    caCert: selfSigned(),
    serviceAccountJwt: serviceAccountToken('consul'),
  };
});

const PRODUCTS = {
  nomad: {
    rules: [READ, WRITE],
    method: (team?: string) => jwtMethod(team ? [bind(team, 'dev')] : undefined),
    refused: [{ maxTokenTtl: '48h' }, /token_max_expiration_ttl/] as const,
    postPolicy: (Name: string, Rules: string) => api('POST', `acl/policy/${Name}`, { Name, Rules }),
    postToken: (Name: string, policy: string) =>
      api('POST', 'acl/token', { Name, Type: 'client', Policies: [policy] }),
    login: logInToNomad,
  },
  consul: {
    rules: ['operator = "read"', 'operator = "write"'],
    method: (team?: string) => ({
      type: 'kubernetes',
      config: kubernetes,
      bindingRules: team && [{ ...bind(team, 'dev'), selector: `serviceaccount.name == "${team}"` }],
    }),
    refused: [{ maxTokenTtl: '48h' }, /MaxTokenTTL/] as const,
    postPolicy: (Name: string, Rules: string) => api('PUT', 'acl/policy', { Name, Rules }),
    postToken: (Description: string, Name: string) =>
      api('PUT', 'acl/token', { Description, Policies: [{ Name }] }),
    login: (team: string) =>
      api('POST', 'acl/login', { AuthMethod: 'ci', BearerToken: serviceAccountToken(team) }, ''),
  },
};

const revoke = ({ AccessorID }) => api('DELETE', `acl/token/${AccessorID}`);
const markerOf = (manifest: string) =>
  `steward/1 ${manifest} arn:aws:secretsmanager:us-east-1:123456789012:secret:ci-AbCdEf ${Array(3).fill('0'.repeat(12)).join(' ')}`;

describe.each(['nomad', 'consul'] as const)('%s', (product) => {
  useCluster(product);
  const { rules, method, refused, postPolicy, postToken, login } = PRODUCTS[product];
  const [read, write] = rules.map((text) => ({ rules: text }));
  const team = (ci: object = method('web')) => ({
    policies: { read },
    roles: { dev: { policies: 'read' } },
    authMethods: { ci },
  });

  const logIn = (name: string) => login(name).catch(() => undefined);

  it.runIf(product === 'nomad').each([undefined, 'x-${value.team}'])(
    'R1: new logins stop at once, and a role waits for those that hold it (named %s)',
    async (tokenNameFormat) => {
      await sync(team({ ...method('web'), tokenNameFormat }));
      const token = await logIn('web');
      await sync({});
      expect(await logIn('web')).toBeUndefined();
      const { changes, outcomes } = await sync({});
      expect(outcomes).toEqual(
        expect.arrayContaining(['waiting delete role dev', 'waiting delete policy read']),
      );
      expect(changes.filter(isFault)).toEqual([]);
      await revoke(token);
      await sync({});
      expect(await snapshot()).toEqual([]);
    },
  );

  it.runIf(product === 'consul')(
    'R1: new logins stop at once, and one that never expires blocks the rest',
    async () => {
      await sync(team());
      const token = await logIn('web');
      expect((await attempt({})).outcomes).toContain('blocked delete role dev');
      expect(await logIn('web')).toBeUndefined();
      await revoke(token);
      await sync({});
      expect(await snapshot()).toEqual([]);
    },
  );

  it("R1: the rules that the manifest made go with a method's `bindingRules`, and are left under `prune: false`", async () => {
    await sync(team());
    const { changes } = await sync({ ...team(method()), prune: false });
    expect(changes).toMatchObject([{ outcome: 'left', grantsAccess: true }]);
    await sync(team(method()));
    expect(await objectsOf('binding-rule')).toEqual([]);
  });

  it("R1: a policy waits for Steward's outgoing token, and a hand-made one blocks it but fails no deployment", async () => {
    await sync({ policies: { a: read, b: read, c: read } });
    const tokens = [
      await postToken(markerOf('prod'), 'a'),
      await postToken('mine', 'b'),
      await postToken(markerOf('other'), 'c'),
    ];
    expect((await attempt({})).outcomes.toSorted()).toEqual([
      'blocked delete policy b',
      'blocked delete policy c',
      'waiting delete policy a',
    ]);
    const { failures, warnings } = await syncClusters(startRun(manifestWith({})), {
      dryRun: false,
      isDeployment: true,
    });
    expect([failures, warnings.length]).toEqual([[], 2]);
    await Promise.all(tokens.map(revoke));
  });

  it('R1: a run that nobody watches does not empty the cluster', async () => {
    await sync({ policies: Object.fromEntries('abcdef'.split('').map((name) => [name, read])) });
    const { failures } = await attempt({}, { isUnattended: true });
    expect(failures[0].message).toContain('would remove 6 of the 6');
    expect(await namesOf('policy')).toHaveLength(6);
  });

  it('R2: a rollback lets go of an adopted login, which still works, and a day later it would be deleted', async () => {
    await sync(team(), { name: 'earlier' });
    await sync({ disown: ['policy/read', 'role/dev', 'auth-method/ci'] }, { name: 'earlier' });
    const before = await snapshot();
    await sync(team());
    expect((await plan({}, { clock: hastyClock(DAY) })).outcomes).toContain('planned delete auth method ci');
    expect((await plan({}, { prune: true })).outcomes).toContain('planned delete auth method ci');
    await sync({ prune: true });
    expect(await snapshot()).toEqual(before);
    await revoke(await logIn('web'));
    await expectQuiet({ prune: true });
  });

  it('R1: what a run made just before it was cut short is not spared as if it had been adopted', async () => {
    let isCutShort = false;
    proxy.onCall = ({ method, path }) => {
      if (isCutShort) return { status: 400, body: 'gone' };
      isCutShort = method === 'POST' && path.startsWith('/v1/acl/policy/read');
      return 'pass';
    };
    await attempt({ policies: { read } });
    proxy.reset();
    expect(await namesOf('policy')).toEqual(['read']);
    await sync({ policies: { read } });
    await sync({});
    expect(await namesOf('policy')).toEqual([]);
  });

  it('R2: what a person made, after a run had failed to, is spared as adopted', async () => {
    proxy.onCall = ({ method, path }) =>
      method !== 'GET' && path.startsWith('/v1/acl/policy') ? { status: 400, body: 'no' } : 'pass';
    await attempt({ policies: { deploy: write } });
    proxy.reset();
    await postPolicy('deploy', read.rules);
    await sync({ policies: { deploy: write }, adopt: 'policy/deploy' });
    await sync({});
    expect(await namesOf('policy')).toEqual(['deploy']);
  });

  it("R3: someone else's policy is overwritten only under `adopt`", async () => {
    await postPolicy('deploy', read.rules);
    const keys = { policies: { deploy: write } };
    expect((await attempt(keys)).failures).toMatchObject([
      { message: expect.stringContaining('`policy/deploy` to `adopt`') },
    ]);
    expect(await objectsOf('policy')).toMatchObject([{ Rules: read.rules }]);
    expect((await plan(keys, { adopt: true })).failures).toEqual([]);
    await sync({ ...keys, adopt: 'policy/deploy' });
    expect(await objectsOf('policy')).toMatchObject([{ Rules: write.rules }]);
  });

  it('R3: what someone makes while the plan waits for its approval is not overwritten', async () => {
    const run = startRun(manifestWith({ policies: { deploy: write } }));
    const planned = await planAcl(run, {});
    await postPolicy('deploy', read.rules);
    expect((await applyPlan(run, planned)).failures).toMatchObject([{ code: 'conflict' }]);
    expect(await objectsOf('policy')).toMatchObject([{ Rules: read.rules }]);
  });

  it("R3: two manifests of one name are told apart by their credential's secret, which may move", async () => {
    const [one, two] = ['one', 'two'].map(
      (secret) => (putSecret(secret, agent.token), { credential: { secret } }),
    );
    const policies = { read };
    // As a release before this one recorded it.
    await sync({ policies });
    await sync({ ...one, policies });
    await expectQuiet(two);
    const { failures } = await attempt({ ...two, policies });
    const [adopt] = /credential\/\w+/.exec(failures[0].message)!;
    await sync({ ...two, policies, adopt });
    await sync({ ...one, policies });
    const renamed = { name: 'prod', clusters: { renamed: manifestWith(one).clusters.apps } };
    expect((await sync({}, { manifest: renamed })).outcomes).toEqual(['applied delete policy read']);
  });

  it('R5: a change that is refused leaves the logins that worked before it, with their old rights', async () => {
    await sync(team());
    const before = await snapshot();
    const { failures } = await attempt({
      ...team({ ...method('ops'), ...refused[0] }),
      policies: { read: write },
    });
    expect(failures).toMatchObject([{ message: expect.stringMatching(refused[1]) }]);
    expect(await snapshot()).toEqual(before);
    await revoke(await logIn('web'));
    await expectQuiet(team());
  });

  it('disowning forgets all that the manifest owns, and leaves the objects', async () => {
    await sync(team());
    const run = startRun(manifestWith(team()), { aws });
    const { failures } = await applyPlan(run, await planDisowning(run, run.manifest.clusters[0]));
    expect(failures).toEqual([]);
    await revoke(await logIn('web'));
    expect(JSON.stringify(product === 'nomad' ? await ledger() : await snapshot())).not.toContain(
      'prod/apps',
    );
  });

  it('a credential that may not list ACL objects is no failure where none is declared', async () => {
    await postPolicy('narrow', read.rules);
    const token = await postToken('narrow', 'narrow');
    await expectQuiet({ credential: token.SecretID });
    expect((await plan({ credential: token.SecretID, policies: { read } })).failures).toHaveLength(1);
    await revoke(token);
  });
});
