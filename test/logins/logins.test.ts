import { randomUUID } from 'node:crypto';
import { SignJWT } from 'jose';
import { beforeEach, describe, expect, it } from 'vitest';
import { writeIssuedMarker } from '../../lib/logins/issued-marker.ts';
import { listLogins } from '../../lib/logins/live/logins.ts';
import { revokeLogins } from '../../lib/logins/live/revoke.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { selfSigned } from '../acl/certificate.ts';
import {
  agent,
  api,
  aws,
  basic,
  bind,
  jwtMethod,
  manifestWith,
  plan,
  proxy,
  signingKeys,
  sync,
  useCluster,
} from '../acl/cluster.ts';
import { serviceAccountToken, startKubernetes } from '../acl/kubernetes.ts';
import { cliIn, hastyClock, startRun } from '../support/steward.ts';

const filterOf = (filter: object) => ({ user: [], method: [], role: [], ...filter });
const run = () => startRun(manifestWith({}), { clock: hastyClock() });
const list = (filter: object = {}) => listLogins(run(), undefined, filterOf(filter));
const usersOf = async (filter: object) => (await list(filter)).logins.map(({ user }) => user);
const idsOf = (...tokens: any[]) =>
  tokens.map(({ AccessorID }) => ({ cluster: 'apps', accessorId: AccessorID }));
const cli = (keys: object = {}) => cliIn({ 'steward.yaml': manifestWith(keys) }, aws.env);

const working = (...tokens: any[]) =>
  Promise.all(
    tokens.map(({ SecretID }) =>
      api('GET', 'acl/token/self', undefined, SecretID).then(Boolean, (error) => {
        expect(error.message).toMatch(/403/);
        return false;
      }),
    ),
  );

const issuedTo = (session: string) =>
  writeIssuedMarker({
    manifest: 'prod',
    tag: undefined,
    access: 'oncall',
    identity: `123456789012/OnCall/${session}`,
    requestId: 'r1',
    reason: 'disk full',
  });

describe('nomad', () => {
  useCluster('nomad');
  beforeEach(async () => {
    for (const { AccessorID, ExpirationTime } of await api('GET', 'acl/tokens'))
      if (ExpirationTime) await api('DELETE', `acl/token/${AccessorID}`);
  });

  const withMethod = (keys: object = {}, rules = [bind('web', 'dev'), bind('ops', 'ops')]) => ({
    ...basic,
    roles: { ...basic.roles, ops: { policies: ['read'] } },
    authMethods: { ci: { ...jwtMethod(rules), tokenNameFormat: 'sso-${value.user}', ...keys } },
  });
  async function logIn(sub: string, team = 'web') {
    const jwt = new SignJWT({ team, sub, aud: 'nomad' }).setProtectedHeader({ alg: 'ES256' });
    const LoginToken = await jwt.setIssuedAt().setExpirationTime('5m').sign(signingKeys.privateKey);
    return api('POST', 'acl/login', { AuthMethodName: 'ci', LoginToken }, '');
  }
  const postToken = (Name: string) =>
    api('POST', 'acl/token', { Name, Type: 'client', Policies: ['read'], ExpirationTTL: '10m' });

  it("P2: --revoke ends a user's logins and issued tokens, and nobody else's", async () => {
    await sync(withMethod());
    const anns = [await logIn('ann'), await logIn('Ann', 'ops'), await postToken(issuedTo('ann'))];
    const others = [await logIn('joann'), await logIn('ann@example.com'), await postToken('laptop of ann')];

    const { status, stdout, stderr } = await cli()('logins', '--user', 'ann', '--revoke', '--yes');
    expect([status, await working(...anns, ...others)]).toEqual([0, [false, false, false, true, true, true]]);
    expect(stdout).toMatch(/apps +Ann +ci +0m +in 59m +\S{36} +role ops/);
    expect(stdout).toMatch(/ann +access\/oncall[^]*Revoked 3 of 3 logins/);
    expect(stderr).toMatch(/leaves out the logins of ann@example.com\.[^]*\(laptop of ann\)/);
    expect(stderr).not.toContain('joann');
    expect(await usersOf({ user: ['*ann'], role: ['dev'] })).toEqual(['joann']);
  });

  it('P2: --remote revokes through the function, which takes no other token for a login', async () => {
    await sync(withMethod());
    const id = randomUUID();
    const [login, handMade] = [await logIn(id), await postToken('deploy')];
    const sweeper = deployFunction(aws, manifestWith({}), 'sweep-tokens');
    await expect(sweeper.invoke({ logins: {}, revokeLogins: idsOf(handMade) })).rejects.toThrow(
      /still has it/,
    );
    await expect(sweeper.invoke({ logins: {}, revokeLogins: idsOf(login), dryRun: true })).rejects.toThrow(
      /dry run/,
    );

    const { stdout } = await cli()('--json', 'logins', '--remote', '--user', id, '--revoke', '--yes');
    expect(JSON.parse(stdout)).toMatchObject({ revoked: [login.AccessorID], failures: [] });
    expect(await working(login, handMade)).toEqual([false, true]);
    expect(aws.events.at(-1)).toMatchObject({
      DetailType: 'Logins Revoked',
      Detail: { logins: [{ accessorId: login.AccessorID, method: 'ci' }] },
    });
    expect(JSON.stringify([stdout, sweeper.logs, aws.events])).not.toContain(login.SecretID);
  });

  it('P2: a login that survives is a failure, and one that came after the list stays', async () => {
    await sync(withMethod());
    const [ended, refused, ignored, later] = await Promise.all([1, 2, 3, 4].map(() => logIn('ann')));
    proxy.onCall = ({ path }) => {
      if (path.includes(refused.AccessorID)) return { status: 400, body: 'no' };
      return path.includes(ignored.AccessorID) ? { status: 200, body: '' } : 'pass';
    };
    const result = await revokeLogins(run(), filterOf({ user: ['ann'] }), idsOf(ended, refused, ignored));
    expect(result.revoked).toEqual([ended.AccessorID]);
    expect(result.failures.map(({ code }) => code).toSorted()).toEqual(['rejected', 'still-alive']);
    expect(result.warnings).toEqual([expect.stringContaining('1 more logged in')]);
    expect(await working(ended, later)).toEqual([false, true]);
  });

  it('finds a login after its method has changed, and fails for one whose name holds no user', async () => {
    await sync(withMethod({ tokenNameFormat: undefined }));
    await logIn('ann');
    const advice = /1 has no user.*\$\{auth_method_name\}-\$\{value\.user\}.*--method ci --revoke/;
    expect((await list({ user: ['ann'] })).failures[0]?.message).toMatch(advice);

    await sync(withMethod());
    await logIn('ann');
    await sync(withMethod({ maxTokenTtl: '5m' }));
    expect(await list({ user: ['ann'] })).toMatchObject({
      logins: [{ user: 'ann' }],
      failures: [{ code: 'ambiguous' }],
    });
    expect(await usersOf({ method: ['ci'] })).toEqual([null, 'ann']);
  });

  it('a plan that takes a rule away counts the logins that stay, and its command ends those', async () => {
    await sync(withMethod());
    const logins = [await logIn('ann'), await logIn('bob'), await logIn('eve', 'ops')];
    const widerRole = { ...withMethod(), policies: { read: { rules: 'node { policy = "read" }' } } };
    expect((await plan(widerRole)).warnings).toEqual([]);

    const { warnings } = await sync(withMethod({}, [bind('ops', 'ops')]));
    expect(warnings).toEqual([expect.stringContaining('2 logins stay')]);
    const command = /`steward (.*)`/.exec(warnings[0])![1].split(' ');
    expect(await cli()(...command, '--yes')).toMatchObject({ status: 0 });
    expect(await working(...logins)).toEqual([false, false, true]);
  });

  it('keeps the login that it acts as, and says so', async () => {
    await sync(withMethod({}, [bind('ops', '', 'management')]));
    const [own, other] = [await logIn('ann', 'ops'), await logIn('ann', 'ops')];
    const asAnn = startRun(manifestWith({ credential: own.SecretID }));
    expect(await revokeLogins(asAnn, filterOf({ user: ['ann'] }), idsOf(own, other))).toMatchObject({
      revoked: [other.AccessorID],
      failures: [{ code: 'forbidden' }],
    });
  });

  it('refuses to revoke with no filter, an empty one or nobody to ask', async () => {
    const steward = cli();
    const refusals = await Promise.all([
      steward('logins', '--cluster', 'apps', '--revoke', '--yes'),
      steward('logins', '--user', '', '--revoke', '--yes'),
      steward('logins', '--user', 'ann', '--revoke'),
    ]);
    expect([refusals.map(({ status }) => status), proxy.calls]).toEqual([[1, 1, 1], []]);
  });
});

describe('consul', () => {
  useCluster('consul');

  it('P2: ends logins by role and issued tokens by user, and counts those of a rule that goes', async () => {
    const config = {
      host: await startKubernetes(),
      caCert: selfSigned(),
      serviceAccountJwt: serviceAccountToken('consul'),
    };
    const withRules = (...names: string[]) => ({
      policies: { read: { rules: 'operator = "read"' } },
      roles: { web: { policies: ['read'] }, ops: { policies: ['read'] } },
      authMethods: {
        ci: {
          type: 'kubernetes',
          config,
          bindingRules: names.map((name) => ({
            ...bind(name, name),
            selector: `serviceaccount.name == "${name}"`,
          })),
        },
      },
    });
    await sync(withRules('web', 'ops'));
    const logIn = (name: string) =>
      api('POST', 'acl/login', { AuthMethod: 'ci', BearerToken: serviceAccountToken(name) }, '');
    const Description = `[${issuedTo('ann')}]`;
    const tokens = [
      await logIn('web'),
      await logIn('ops'),
      await api('PUT', 'acl/token', { Description, Roles: [{ Name: 'ops' }], ExpirationTTL: '10m' }),
    ];
    expect((await plan(withRules('ops'))).warnings).toEqual([
      expect.stringMatching(/1 login stays, with no expiry.*--method ci --role web --revoke/),
    ]);

    expect(await cli()('logins', '--role', 'web', '--revoke', '--yes')).toMatchObject({ status: 0 });
    expect(await cli()('logins', '--user', 'ann', '--revoke', '--yes')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('Consul records none'),
    });
    expect(await working(...tokens, { SecretID: agent.token })).toEqual([false, true, false, true]);
  });
});
