import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/core/clock.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { AwsFault, startAws } from '../../sandbox/aws/stand-in.ts';
import { startProxy } from '../support/proxy.ts';
import { SandboxStack } from './cloudformation.ts';
import { SharedClock } from './shared-clock.ts';
import { manifestWith, synthesize, type Synthesized } from './synthesize.ts';

const ci = { policies: ['deploy'] };
const tokensLike = (token, count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`t${index}`, token]));

let nomad;
beforeAll(async () => {
  nomad = await startNomad();
  await nomad.api('POST', '/v1/acl/policy/deploy', { Name: 'deploy', Rules: 'node { policy = "read" }' });
});
afterAll(() => nomad?.stop());

/** A new account: rotations start late and retry slowly, policies spread slowly, and ten invocations run at once. */
async function startAccount(conditions = {}) {
  const clock = new SharedClock(4 * HOUR);
  const aws = await startAws({
    conditions: {
      rotationDelay: 70 * SECOND,
      retryDelay: 90 * SECOND,
      lambdaConcurrency: 10,
      clock,
      ...conditions,
    },
  });
  const toCluster = await startProxy(nomad.address);
  onTestFinished(async () => {
    await Promise.all([aws.stop(), toCluster.stop()]);
    clock.stop();
  });
  aws.secrets.createSecret({ Name: 'prod/apps/credential', SecretString: nomad.token });
  // The other rehearsals cover Node 24. conda-forge's build of it starts slowly, and these tests start many functions.
  const stack = new SandboxStack(aws, process.execPath, { clock, policyDelay: 30 * SECOND });
  const name = `m${randomUUID().slice(0, 8)}`;
  const idOf = (key: string) => ({ SecretId: `${name}/apps/${key}` });
  const stored = (key: string) => JSON.parse(aws.secrets.getSecretValue(idOf(key)).SecretString);
  let current: Synthesized | undefined;

  return {
    aws,
    clock,
    stack,
    toCluster,
    idOf,
    stored,
    scheduleOf: (key: string) => aws.secrets.describeSecret(idOf(key)).RotationRules?.ScheduleExpression,
    selfOf: (key: string) => nomad.api('GET', '/v1/acl/token/self', undefined, stored(key).secret_id),
    handler: (kind: string) => stack.functions.get(`steward-${name}-${kind}`)!,
    callsTo: (operation: string) => aws.calls.filter(({ action }) => action.endsWith(`:${operation}`)),
    takeClusterDown() {
      toCluster.onCall = () => ({ status: 500, body: 'No cluster leader' });
    },
    deploy: async (keys) => {
      const manifest = { ...manifestWith({ address: toCluster.address, ...keys }), name };
      const next = synthesize({ manifest });
      await stack.deploy(next, current);
      current = next;
    },
  };
}

describe('a first deployment', () => {
  test('of 200 tokens succeeds, and takes the label of no rotation', { timeout: 400_000 }, async () => {
    const { aws, stack, deploy, selfOf, callsTo } = await startAccount();
    const tokens = tokensLike(ci, 200);
    // More often than the SDK would try by itself.
    let throttles = 3;
    const authorise = aws.intercept!;
    aws.intercept = (call) => {
      if (call.action === 'lambda:InvokeFunction' && throttles-- > 0)
        throw new AwsFault('TooManyRequestsException', 'Rate Exceeded.', 429);
      return authorise(call);
    };
    await deploy({ tokens });

    for (const key of Object.keys(tokens)) expect(await selfOf(key)).toMatchObject({ Policies: ['deploy'] });
    expect(callsTo('UpdateSecretVersionStage').map(({ input }) => input.VersionStage)).toEqual(
      Array(200).fill('AWSCURRENT'),
    );
    expect(stack.requests.some(({ allowed }) => !allowed)).toBe(true);
  });

  test('whose rotations never start fails within its deadline, and says what to do', async () => {
    const { deploy, clock } = await startAccount({ rotationDelay: HOUR });
    const start = clock.now();

    await expect(deploy({ tokens: tokensLike(ci, 20) })).rejects.toThrow(
      /20 failed.\napps\/t0: Secrets Manager has not finished rotating .*Lambda concurrency. Likewise apps\/t1, .* and 16 more.\nThe log group /,
    );
    expect(clock.now() - start).toBeGreaterThan(10 * MINUTE);
    expect(clock.now() - start).toBeLessThan(15 * MINUTE);
  });

  test('with many failures gets their cause through to CloudFormation', async () => {
    const { deploy } = await startAccount();

    await expect(deploy({ tokens: tokensLike({ roles: ['deplyo'] }, 30) })).rejects.toThrow(
      /30 failed.\napps: token t0: .*deplyo.*Correct the name/,
    );
  });
});

describe('an update that changes a schedule and fails', () => {
  const slower = { ...ci, rotation: { every: '6h' } };

  test.each(['a misspelt role', 'a cluster that is down', 'a rotation that was stranded before'])(
    'on %s rolls back, although its old version is idle, and the next deployment succeeds',
    async (cause) => {
      const account = await startAccount();
      const { aws, clock, deploy, scheduleOf, selfOf } = account;
      await deploy({ tokens: { ci } });
      account.stack.idleVersions();

      if (cause !== 'a misspelt role') account.takeClusterDown();
      if (cause === 'a rotation that was stranded before') {
        aws.secrets.rotateSecret(account.idOf('ci'));
        await clock.skipThrough(aws.secrets.idle());
      }
      const broken = cause === 'a misspelt role' ? { ...slower, roles: ['deplyo'] } : slower;
      await expect(deploy({ tokens: { ci: broken } })).rejects.toThrow(
        /^Error: 1 failed.\n.*(deplyo|No cluster leader)/,
      );
      expect(scheduleOf('ci')).toBe('rate(8 hours)');
      expect(await selfOf('ci')).toMatchObject({ Policies: ['deploy'] });

      await clock.skipThrough(aws.secrets.idle());
      account.toCluster.reset();
      await deploy({ tokens: { ci: slower } });
      expect(scheduleOf('ci')).toBe('rate(6 hours)');
      expect(await selfOf('ci')).toMatchObject({ Policies: ['deploy'] });
    },
  );
});

describe('the scheduled sweep', () => {
  test('adds one version in a half hour to a secret whose rotation keeps failing', async () => {
    const { aws, clock, deploy, handler, stored, toCluster, idOf } = await startAccount({ rotationDelay: 0 });
    await deploy({ tokens: { ci } });
    await nomad.api('DELETE', `/v1/acl/token/${stored('ci').accessor_id}`);
    toCluster.onCall = ({ method }) => (method === 'GET' ? 'pass' : { status: 400, body: 'Refused' });

    const versions = new Set<string>();
    clock.skip(HOUR - (clock.now() % HOUR));
    for (const end = clock.now() + 55 * MINUTE; clock.now() < end; clock.skip(5 * MINUTE)) {
      await expect(handler('sweep-tokens').invoke({})).rejects.toThrow(/not finished rotating/);
      const { VersionIdsToStages = {} } = aws.secrets.describeSecret(idOf('ci'));
      for (const [version, stages] of Object.entries(VersionIdsToStages))
        if (!stages.includes('AWSCURRENT') && stages.includes('AWSPENDING')) versions.add(version);
    }
    expect(versions.size).toBe(2);

    toCluster.reset();
    expect(await handler('sweep-tokens').invoke({})).toMatchObject({ rotated: ['apps/ci'] });
  });

  test('mends a rotation that met an inactive function', async () => {
    const { aws, clock, deploy, handler, stored, idOf } = await startAccount({ retryDelay: 10 * SECOND });
    await deploy({ tokens: { ci } });
    const before = stored('ci');
    handler('rotate-token').deactivate();
    aws.secrets.rotateSecret(idOf('ci'));
    await clock.skipThrough(aws.secrets.idle());
    expect(stored('ci')).toEqual(before);

    clock.skip(15 * MINUTE);
    expect(await handler('sweep-tokens').invoke({})).toMatchObject({
      tokens: [{ state: 'stuck' }],
      rotated: ['apps/ci'],
    });
  });

  test('names a command that turns rotation on again', async () => {
    const { aws, deploy, handler, idOf, scheduleOf } = await startAccount();
    await deploy({ tokens: { ci } });
    aws.secrets.cancelRotateSecret(idOf('ci'));
    const rotate = () => handler('sweep-tokens').run({ rotate: ['apps/ci'] });

    const command = /aws secretsmanager rotate-secret --secret-id (\S+) --rotation-rules '(.+)'/;
    const [, SecretId, rules] = command.exec((await rotate()).error!.errorMessage)!;
    aws.secrets.perform('RotateSecret', { SecretId, RotationRules: JSON.parse(rules!) });
    expect(await rotate()).toMatchObject({ result: { rotated: ['apps/ci'] } });
    expect(scheduleOf('ci')).toBe('rate(8 hours)');
  });
});
