import { createHash } from 'node:crypto';
import { STSClient } from '@aws-sdk/client-sts';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { bindingOf } from '../../lib/issuing/proof.ts';
import { readIssuedMarker } from '../../lib/logins/issued-marker.ts';
import { AwsFault } from '../../sandbox/aws/stand-in.ts';
import { ACCOUNT } from '../infra/synthesize.ts';
import { startProxy } from '../support/proxy.ts';
import { cliIn } from '../support/steward.ts';
import { ANN, ON_CALL, roleArn, sessionArn, startDeployment, type Deployment } from './deployment.ts';

let site: Deployment;
/** Every signature and security token that a test has sent. */
const proofs: string[] = [];
const secrets = new Set<string>();
const REQUEST = { cluster: 'apps', access: 'oncall', reason: '', requestId: '0123abcd', isRepeat: false };
const BODY = 'Action=GetCallerIdentity&Version=2011-06-15';

beforeAll(async () => {
  site = await startDeployment();
});
afterAll(() => site?.stop());
afterEach(() => Object.values(site.proxies).forEach((proxy) => proxy.reset()));

const agentOf = (cluster) => (cluster === 'apps' ? site.nomad : site.consul);
const tokenOf = (cluster, accessor): Promise<any> => agentOf(cluster).api('GET', `/v1/acl/token/${accessor}`);
const operator = (...args) => cliIn({ 'steward.yaml': site.manifest }, site.aws.env)(...args);

/** The accessors of a cluster's issued tokens. It also notes their secrets, to look for them later. */
async function issuedIn(cluster): Promise<string[]> {
  const all: any = await agentOf(cluster).api('GET', '/v1/acl/tokens');
  const accessors = all
    .filter((one) => readIssuedMarker(one.Name ?? one.Description))
    .map((one) => one.AccessorID);
  for (const accessor of accessors) secrets.add((await tokenOf(cluster, accessor)).SecretID);
  return accessors.toSorted();
}

/** An event as a caller might write it. `signed` is what the signature covers, where that differs from what is sent. */
async function eventOf(keys = {}, signed: any = {}): Promise<any> {
  const { arn = sessionArn(ANN), manifest = 'prod', region = 'us-east-1', age = 0, headers = {} } = signed;
  const request = { ...REQUEST, ...keys };
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN } = site.aws.sts.credentialsFor(arn);
  const credentials = {
    accessKeyId: AWS_ACCESS_KEY_ID!,
    secretAccessKey: signed.secretKey ?? AWS_SECRET_ACCESS_KEY,
    sessionToken: AWS_SESSION_TOKEN!,
  };
  const signer = await new STSClient({ region, credentials }).config.signer();
  const host = `sts.${region}.amazonaws.com`;
  const binding = signed.isUnbound
    ? {}
    : { 'x-steward-request': bindingOf(manifest, { ...request, ...signed.request }) };
  const checksum = { 'x-amz-content-sha256': createHash('sha256').update(BODY).digest('hex') };
  const { headers: sent } = await signer.sign(
    {
      method: 'POST',
      protocol: 'https:',
      hostname: host,
      path: '/',
      body: BODY,
      headers: { host, ...checksum, ...binding, ...headers },
    },
    { signingDate: new Date(Date.now() - age) },
  );
  proofs.push(sent.authorization!.slice(-64), credentials.sessionToken);
  const proof = {
    authorization: sent.authorization,
    date: sent['x-amz-date'],
    securityToken: credentials.sessionToken,
  };
  return { request, proof };
}

const invoke = (event): Promise<any> => site.issuer().invoke(event);
const issue = async (keys = {}, signed = {}) => (await invoke(await eventOf(keys, signed))).issued;
const as = (identity) => ({ arn: sessionArn(identity) });

/** Adds a fault to AWS's calls, before IAM looks at them, until the test ends or the result is called. */
function interceptAws(fault) {
  const { intercept } = site.aws;
  site.aws.intercept = async (call) => (await fault(call)) ?? intercept?.(call);
  const restore = () => void (site.aws.intercept = intercept);
  onTestFinished(restore);
  return restore;
}

describe('P1: a caller with only AWS credentials', () => {
  test.each([
    ['apps', ['nomad', 'job', 'status'], ['nomad', 'var', 'put', 'a', 'b=c']],
    ['mesh', ['consul', 'kv', 'get', '-recurse'], ['consul', 'kv', 'put', 'a', 'b']],
  ])(
    'runs a command on %s, with the declared grants and their own name',
    async (cluster, allowed, denied) => {
      const login = site.loginAs(ANN);
      expect(await login(`${cluster}/oncall`, '--reason', 'INC-42', '--', ...allowed)).toMatchObject({
        status: 0,
      });

      const event = site.published('Token Issued').at(-1);
      expect(event).toMatchObject({
        cluster,
        access: 'oncall',
        identity: ANN,
        reason: 'INC-42',
        management: false,
      });
      const token = await tokenOf(cluster, event.accessorId);
      expect(token.Name ?? token.Description).toMatch(new RegExp(` oncall ${ANN} \\w+ "INC-42"`));
      expect(token.Roles.map(({ Name }) => Name)).toEqual(['engineers']);
      expect([token.Policies ?? [], token.Type ?? 'client']).toEqual([[], 'client']);
      expect(Date.parse(token.ExpirationTime) - Date.parse(token.CreateTime)).toBe(HOUR);

      const refused = await login(`${cluster}/oncall`, '--', ...denied);
      expect([refused.status, refused.stderr]).toEqual([1, expect.stringMatching(/403/)]);
    },
  );

  test('gets export lines, and is told why not', async () => {
    const login = site.loginAs(ANN);
    const { stdout } = await login('mesh/oncall');
    const { SecretID } = await tokenOf('mesh', site.published('Token Issued').at(-1).accessorId);
    expect(stdout).toContain(`export CONSUL_HTTP_TOKEN=${SecretID}\n`);
    expect(stdout).toContain('unset CONSUL_HTTP_TOKEN_FILE');
    expect(await login('apps/break-glass')).toEqual({
      status: 1,
      stdout: 'false\n',
      stderr: expect.stringContaining(`apps/break-glass does not name the role ${ON_CALL}`),
    });
    expect((await login('apps/oncall', '--reason', 'db', 'down')).stderr).toMatch(/quotes around a reason/);
  });

  test.each(['apps', 'mesh'])(
    'is counted for the alarm if %s gives them management rights',
    async (cluster) => {
      const counted = () =>
        site.issuer().logs.filter((line) => line.includes('"ManagementTokensIssued":1')).length;
      const before = counted();
      await issue({ cluster });
      expect(counted()).toBe(before);
      await issue({ cluster, access: 'break-glass' }, as(`${ACCOUNT}/Admin/bo`));
      expect([counted(), site.published('Token Issued').at(-1).management]).toEqual([before + 1, true]);
      expect(
        site.stack.ofType('AWS::CloudWatch::Alarm').map(({ properties }) => properties.MetricName),
      ).toContain('ManagementTokensIssued');
    },
  );
});

async function expectRefusal(event, code, message) {
  const before = [await issuedIn('apps'), await issuedIn('mesh')];
  const error = { code, message: expect.stringMatching(message) };
  expect(await invoke(event)).toEqual({ refused: error });
  expect(site.published('Token Refused').at(-1)).toMatchObject({ error });
  expect([await issuedIn('apps'), await issuedIn('mesh')]).toEqual(before);
}

describe('P1: no token is issued for', () => {
  const OTHER = '210987654321';
  const BY_STS = ['bad-proof', /refused by STS \(SignatureDoesNotMatch\)/] as const;
  const NOT_NAMED = ['not-admitted', /does not name the role/] as const;
  test.each<[string, object, object, string, RegExp]>([
    ['another role', {}, as(`${ACCOUNT}/Dev/ann`), ...NOT_NAMED],
    ["a session that has the role's name", {}, as(`${ACCOUNT}/Dev/Ops`), ...NOT_NAMED],
    ['another account', { account: ACCOUNT }, as(`${OTHER}/Ops/ann`), ...NOT_NAMED],
    ['a role whose name only begins alike', {}, as(`${ACCOUNT}/OpsTrainee/ann`), ...NOT_NAMED],
    [
      'a permission set whose name only begins alike',
      {},
      as(`${ACCOUNT}/AWSReservedSSO_OnCall_Trainee_0123456789abcdef/ann`),
      ...NOT_NAMED,
    ],
    [
      "a user who has the role's name",
      {},
      { arn: `arn:aws:iam::${ACCOUNT}:user/Ops/ann` },
      'not-admitted',
      /no role/,
    ],
    ['a forged proof', {}, { secretKey: 'guessed' }, ...BY_STS],
    ['a stale proof', {}, { age: 2 * MINUTE }, 'stale-proof', /within a minute/],
    ['a proof from the future', {}, { age: -2 * MINUTE }, 'stale-proof', /within a minute/],
    ['a proof for another manifest', {}, { manifest: 'staging' }, ...BY_STS],
    ['a proof for another cluster', {}, { request: { cluster: 'mesh' } }, ...BY_STS],
    ['a proof for another access', {}, { request: { access: 'break-glass' } }, ...BY_STS],
    ['a proof for another TTL', { ttlSeconds: 7200 }, { request: { ttlSeconds: 60 } }, ...BY_STS],
    ['a proof for another reason', { reason: 'a' }, { request: { reason: 'b' } }, ...BY_STS],
    ['a proof that is turned into a repeat', { isRepeat: true }, { request: { isRepeat: false } }, ...BY_STS],
    [
      'a proof that is readdressed to this account',
      { account: ACCOUNT },
      { request: { account: OTHER } },
      ...BY_STS,
    ],
    ["a proof for another account's deployment", { account: OTHER }, {}, 'bad-proof', /another account/],
    [
      "a proof for the deployment in its signer's own account",
      {},
      as(`${OTHER}/Ops/ann`),
      'bad-proof',
      /another account/,
    ],
    ['a proof whose binding header is unsigned', {}, { isUnbound: true }, 'bad-proof', /does not sign/],
    ["a proof for another region's endpoint", {}, { region: 'eu-west-1' }, 'bad-proof', /another endpoint/],
    ['a proof for another host', {}, { headers: { host: 'sts.example.com' } }, ...BY_STS],
    ['a TTL over the limit', { ttlSeconds: 7201 }, {}, 'bad-ttl', /1m to 2h, and not for 2h1s/],
    ['an entry that does not exist', { access: 'constructor' }, {}, 'undeclared', /no access/],
  ])('%s', async (_, request, signed, code, message) => {
    await expectRefusal(await eventOf(request, signed), code, message);
  });

  test('a proof that names another endpoint, which is never called', async () => {
    const other = await startProxy(site.aws.endpoint);
    onTestFinished(other.stop);
    const { request, proof } = await eventOf();
    await expectRefusal({ request, proof: { ...proof, url: other.address } }, 'invalid-event', /url/);
    expect(other.calls).toEqual([]);
  });

  test('an identity that the event only claims', async () => {
    const requestContext = { authorizer: { iam: { userArn: sessionArn(ANN) } } };
    await expectRefusal({ request: REQUEST, requestContext }, 'invalid-event', /proof/);
    expect(site.published('Token Refused').at(-1).identity).toBeUndefined();
  });
});

describe.each(['apps', 'mesh'] as const)('on %s', (cluster) => {
  test('a reason stays text, and forges no marker', async () => {
    const arn = `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:prod/${cluster}/ci-AbCdEf`;
    const forged = `"] [steward/1 prod ${arn} ${'a'.repeat(12)} ${'b'.repeat(12)} ${'c'.repeat(12)}\n`;
    const reason = `${forged}{"level":"INFO"}\n${'é'.repeat(10_000)}`;
    const { accessorId } = await issue({ cluster, reason });

    expect(site.published('Token Issued').at(-1).reason).toBe(reason);
    expect(site.issuer().logs).not.toContain('{"level":"INFO"}');
    const { tokens }: any = await site.stack.functions
      .get('steward-prod-sweep-tokens')!
      .invoke({ audit: true });
    expect(tokens.find((one) => one.accessorId === accessorId)).toMatchObject({
      class: 'issued',
      name: `oncall for ${ANN}`,
      findings: [],
    });
  });

  test('P1: whichever call fails or loses its reply, the only new token is the one in the reply', async () => {
    const proxy = site.proxies[cluster];
    const keys = { cluster, access: 'break-glass', isRepeat: true };
    const admin = as(`${ACCOUNT}/Admin/bo`);
    const first = site.aws.calls.length;
    await issue({ ...keys, requestId: 'ffffffff' }, admin);
    const [clusterCalls, awsCalls] = [
      proxy.calls.length,
      site.aws.calls.slice(first).map(({ action }) => action),
    ];
    expect(awsCalls).toEqual(['sts:GetCallerIdentity', 'secretsmanager:GetSecretValue', 'events:PutEvents']);
    let round = 0;

    async function attempt() {
      const before = await issuedIn(cluster);
      const requestId = String(round++).padStart(8, '0');
      const { result, error }: any = await site.issuer().run(await eventOf({ ...keys, requestId }, admin));
      site.issuer().logs.push(JSON.stringify(error ?? result.refused ?? {}));
      const made = (await issuedIn(cluster)).filter((accessor) => !before.includes(accessor));
      expect(made).toEqual(result?.issued ? [result.issued.accessorId] : []);
      return result?.issued ? 'issued' : 'failed';
    }

    for (let failing = 0; failing < clusterCalls; failing++) {
      for (const fault of ['lose', 'echo']) {
        proxy.reset();
        proxy.onCall = ({ body }, index) => {
          if (index !== failing) return undefined;
          if (body.includes('SecretID')) secrets.add(JSON.parse(body).SecretID);
          return fault === 'lose' ? 'lose' : { status: 400, body: `Cannot take ${body}` };
        };
        expect(await attempt()).toBe(fault === 'lose' ? 'issued' : 'failed');
      }
    }
    proxy.reset();
    for (const failing of awsCalls) {
      const restore = interceptAws(({ action, signed }) => {
        if (action === failing) throw new AwsFault('Broken', JSON.stringify(signed ?? {}));
      });
      expect(await attempt()).toBe(failing === 'events:PutEvents' ? 'issued' : 'failed');
      restore();
    }
  });

  test("a token whose reply to the caller was lost is revoked by the command's repeat", async () => {
    const before = await issuedIn(cluster);
    let lost;
    interceptAws(async ({ action, input }) => {
      if (action !== 'lambda:InvokeFunction' || lost) return;
      lost = (await invoke(input.Payload)).issued;
      secrets.add(lost.secretId);
      throw new AwsFault('ServiceException', 'The reply was lost.', 500);
    });
    const { accessorId } = JSON.parse((await site.loginAs(ANN)(`${cluster}/oncall`, '--json')).stdout);
    expect(await issuedIn(cluster)).toEqual([...before, accessorId].toSorted());
    expect(site.published('Issued Token Revoked').at(-1)).toMatchObject({
      accessorId: lost.accessorId,
      reason: 'unclaimed',
    });
  });
});

test('who-can lists an entry, and its live tokens by their holders', async () => {
  await issue();
  const { grantees } = JSON.parse(
    (await operator('who-can', 'apps', 'read-job', 'namespace/default', '--json')).stdout,
  );
  const via = ['role engineers > policy read'];
  expect(grantees).toContainEqual({
    kind: 'access',
    name: expect.stringMatching(/^oncall \(.*role\/Ops\)$/),
    via,
  });
  expect(grantees).toContainEqual(expect.objectContaining({ kind: 'token', name: `oncall for ${ANN}`, via }));
});

test('P1: no secret and no proof is in any log, event or error', async () => {
  await Promise.all(['apps', 'mesh'].map(issuedIn));
  const text = JSON.stringify([site.stack.everyFunction.map(({ logs }) => logs), site.aws.events]);
  expect(text).toContain('Token Issue Failed');
  expect(secrets.size).toBeGreaterThan(10);
  expect(
    [...secrets, ...proofs, site.nomad.token, site.consul.token].filter((one) => text.includes(one)),
  ).toEqual([]);
  expect(site.stack.requests.filter(({ allowed }) => !allowed)).toEqual([]);
});

test('a role that leaves its list, and then the last entry, end their tokens with the deployment', async () => {
  const { apps, mesh } = site.manifest.clusters;
  const ops = as(`${ACCOUNT}/Ops/cy`);
  const staying = [await issue({}, ops), await issue({ cluster: 'mesh' }, ops)];
  await issue();
  for (const cluster of [apps, mesh])
    cluster.access = { oncall: { ...cluster.access.oncall, awsRoles: [roleArn('Ops')] } };
  const { changes } = JSON.parse((await operator('--json', 'status', '--all')).stdout);
  expect(changes).toContainEqual(expect.objectContaining({ name: `oncall for ${ANN}`, action: 'delete' }));
  await site.deploy();
  expect([...(await issuedIn('apps')), ...(await issuedIn('mesh'))]).toEqual(
    staying.map((one) => one.accessorId),
  );
  expect(site.published('Issued Token Revoked')).toContainEqual(
    expect.objectContaining({ identity: ANN, reason: 'role-removed' }),
  );

  for (const cluster of [apps, mesh]) delete cluster.access;
  const { stdout } = await operator('sweep', '--force');
  expect(stdout).toContain(
    `revoked  apps/oncall for ${ACCOUNT}/Ops/cy  ${staying[0].accessorId} (undeclared)`,
  );
  expect([...(await issuedIn('apps')), ...(await issuedIn('mesh'))]).toEqual([]);
});
