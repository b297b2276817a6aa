import { randomUUID } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { CfnParameter } from 'aws-cdk-lib/core';
import { exportSPKI, generateKeyPair, SignJWT } from 'jose';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { HOUR } from '../../lib/core/clock.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { createCertificates } from '../support/certificates.ts';
import { startCsiPlugin } from '../support/csi.ts';
import { cliIn } from '../support/steward.ts';
import { findTool } from '../support/tools.ts';
import { SandboxStack } from './cloudformation.ts';
import { permits } from './iam.ts';
import { SharedClock } from './shared-clock.ts';
import { filesUnder, newApp, RECOMMENDED_FLAGS, synthesize, type Synthesized } from './synthesize.ts';

const TOKENS = ['prod/apps/ci', 'prod/apps/volumes', 'teams/platform/autoscaler', 'prod/mesh/web'];
const NOWHERE = 'https://127.0.0.1:1';
const PATIENT = { timeout: 60_000, interval: 100 };

let nomad, consul, aws, certificates, signingKey, stack: SandboxStack, current: Synthesized;
const clock = new SharedClock();
const examples = scratchFolder('examples').path;
const file = join(examples, 'full/steward.yaml');
const canaries = ['canary-client-secret', 'canary-ceph-key'];

const valueOf = (SecretId) => aws.secrets.getSecretValue({ SecretId }).SecretString;
const tokenIn = (name) => JSON.parse(valueOf(name)).secret_id;
const selfOf = (token) => nomad.api('GET', '/v1/acl/token/self', undefined, token);
const handler = (kind) => stack.functions.get(`steward-prod-${kind}`)!;
const roleOf = (kind) =>
  stack.ofType('AWS::Lambda::Function').find(({ attributes }) => attributes.Ref.endsWith(kind))!.properties
    .Role;
const edit = (from, to, path = file) => {
  const text = readFileSync(path, 'utf8');
  expect(text).toContain(from);
  writeFileSync(path, text.replace(from, to));
};
const steward = (...args) => cliIn({}, { ...aws.env, CONSUL_HTTP_ADDR: consul.address })('-f', file, ...args);
const published = (type) =>
  aws.events.filter(({ DetailType }) => DetailType === type).map(({ Detail }) => Detail);

/** Does what a rule would, with the target's own input. */
function fire(rule: RegExp) {
  const [{ Arn, Input }] = stack.ofType('AWS::Events::Rule').find(({ id }) => rule.test(id))!
    .properties.Targets;
  return [...stack.functions.values()].find(({ arn }) => arn === Arn)!.invoke(JSON.parse(Input));
}

const synthesizeExample = () =>
  synthesize(
    (scope) => ({
      manifest: file,
      addresses: { mesh: new CfnParameter(scope, 'Consul').valueAsString },
      encryptionKey: new Key(scope, 'Key'),
      eventBus: EventBus.fromEventBusName(scope, 'Bus', 'platform'),
    }),
    { app: newApp(RECOMMENDED_FLAGS) },
  );

async function deploy(next = synthesizeExample()) {
  await stack.deploy(next, current);
  current = next;
}

beforeAll(async () => {
  certificates = await createCertificates();
  let node;
  [nomad, consul, aws, node] = await Promise.all([
    startNomad({ clients: 1, tls: certificates }),
    startConsul(),
    startAws({ now: clock.now, conditions: { lambdaConcurrency: 10 } }),
    findTool('node24'),
  ]);
  const plugin = startCsiPlugin(nomad, 'ceph');
  stack = new SandboxStack(aws, node, { parameters: { Consul: consul.address }, clock });

  cpSync(packagePath('examples'), examples, { recursive: true });
  edit('https://nomad.internal:4646', nomad.address);
  edit('    address: https://consul.internal:8501\n', '');
  edit('https://sso.example.com', NOWHERE, join(examples, 'full/auth/sso.json'));

  const keys = await generateKeyPair('RS256');
  signingKey = keys.privateKey;
  const [ca, cert, key] = ['ca', 'clientCert', 'clientKey'].map((one) =>
    readFileSync(certificates[one], 'utf8'),
  );
  const KmsKeyId = 'arn:aws:stub:us-east-1:123456789012:Key961B73FD';
  for (const [Name, SecretString] of Object.entries({
    'prod/apps/credential': nomad.token,
    'prod/mesh/credential': consul.token,
    'nomad/tls': JSON.stringify({ ca, cert, key }),
    'idp/nomad': JSON.stringify({ client_secret: canaries[0] }),
    'ceph/nomad': canaries[1],
    'pipelines/public-key': await exportSPKI(keys.publicKey),
  })) {
    aws.secrets.createSecret({ Name, SecretString, KmsKeyId });
  }
  canaries.push(nomad.token, consul.token, key.split('\n')[1]);
  await plugin;
});

afterAll(async () => {
  await aws?.stop();
  clock.stop();
  await Promise.all([nomad?.stop(), consul?.stop(), certificates?.stop()]);
});

// One story: each test goes on from where the last one left the stack.
describe('the full example, run from its own template', () => {
  test('a first deployment that lacks one grant fails, says why, and leaves nothing in the way', async () => {
    const lacking = synthesizeExample();
    const { PolicyDocument } = lacking
      .ofType('AWS::IAM::Policy')
      .find(({ id }) => id.includes('SweepTokens')).Properties;
    PolicyDocument.Statement = PolicyDocument.Statement.filter(
      ({ Action }) => Action !== 'secretsmanager:DescribeSecret',
    );

    await expect(deploy(lacking)).rejects.toThrow(/may not secretsmanager:DescribeSecret/);
    await aws.secrets.idle();
    for (const name of TOKENS) expect(() => valueOf(name)).toThrow(/can't find/);
    stack.requests.length = 0;
  });

  test('the next one ends with a working token in every secret', async () => {
    await deploy();
    const tokens = Object.fromEntries(TOKENS.map((name) => [name, tokenIn(name)]));

    expect(await selfOf(tokens['prod/apps/ci'])).toMatchObject({ Policies: ['deploy'] });
    expect(await selfOf(tokens['teams/platform/autoscaler'])).toMatchObject({
      Roles: [{ Name: 'engineers' }],
    });
    expect(await consul.api('GET', '/v1/acl/token/self', undefined, tokens['prod/mesh/web'])).toMatchObject({
      Roles: [{ Name: 'web' }],
    });
    expect(await selfOf(tokenIn('prod/apps/credential'))).toMatchObject({ Type: 'management' });
    expect(tokenIn('prod/apps/credential')).not.toBe(nomad.token);
    await aws.secrets.idle();
    const variable = await nomad.api('GET', '/v1/var/nomad/jobs/autoscaler');
    expect(variable.Items.token).toBe(tokenIn('teams/platform/autoscaler'));
  });

  test('a login gets the bound policy', async () => {
    const LoginToken = await new SignJWT({ repository: 'example/shop' })
      .setProtectedHeader({ alg: 'RS256' })
      .setAudience('nomad')
      .setIssuedAt()
      .setExpirationTime('5m')
      .sign(signingKey);
    const token = await nomad.api('POST', '/v1/acl/login', { AuthMethodName: 'pipelines', LoginToken }, '');
    expect(token.Policies).toEqual(['deploy']);
  });

  test('volumes become ready, at the deployment and on request', async () => {
    const detail = { steward: 'prod', cluster: 'apps', volume: 'tenant', id: 'acme' };
    const message = (about) => ({
      messageId: randomUUID(),
      attributes: { SentTimestamp: Date.now() },
      body: JSON.stringify({ 'detail-type': 'Volume Requested', detail: about }),
    });
    const Records = [message(detail), message({ ...detail, volume: 'unknown' })];
    expect(await handler('provision-volumes').invoke({ Records })).toEqual({ batchItemFailures: [] });

    // By id: the deployment's run may still be going, and announces any volume that it has waited for.
    const ready = () => [
      ...new Map(published('Volume Ready').map(({ volumeId, name }) => [volumeId, name])).values(),
    ];
    await vi.waitFor(() => expect(ready().toSorted()).toEqual(['archive', 'cache', 'tenant-acme']), PATIENT);
    expect(published('Volume Failed')).toMatchObject([{ volume: 'unknown' }]);
  });

  test('a launch that comes before its node is delivered again in seconds', async () => {
    const [{ properties }] = stack
      .ofType('AWS::Lambda::EventSourceMapping')
      .filter(({ id }) => id.includes('Volumes'));
    const settings = { ...VOLUME_QUEUE, reportBatchItemFailures: true, maxConcurrency: 1 };
    const queue = aws.addQueue(properties.EventSourceArn, handler('provision-volumes'), settings);
    queue.send({ 'detail-type': 'EC2 Instance Launch Successful', detail: { EC2InstanceId: 'i-booting' } });
    const [message] = queue.messages;
    await vi.waitFor(() => expect(message.receiveCount).toBe(1), PATIENT);
    await queue.stop();
    expect(message.visibleAt).toBeLessThanOrEqual(Date.now() + VOLUME_QUEUE.quickPause * 1000);
  });

  test('each rule starts a run that succeeds, and a changed secret reaches the cluster', async () => {
    const indexOf = async () => (await nomad.api('GET', '/v1/acl/auth-method/sso')).ModifyIndex;
    const before = await indexOf();
    canaries.push('canary-new-secret');
    aws.secrets.putSecretValue({
      SecretId: 'idp/nomad',
      SecretString: '{"client_secret":"canary-new-secret"}',
    });
    await fire(/SecretChanged/);
    expect(await indexOf()).toBeGreaterThan(before);

    const runs = await Promise.all([/SyncAclSchedule/, /SweepTokensSchedule/, /VolumesSchedule/].map(fire));
    expect(runs).toMatchObject([{ changes: [] }, { rotated: [] }, { changes: [] }]);
  });

  test('--remote prints what a local run does', async () => {
    await nomad.api('DELETE', '/v1/acl/policy/deploy');
    const both = (...args) => Promise.all([steward(...args), steward(...args, '--remote')]);
    const [plan, remotePlan] = await both('plan');
    expect(plan).toMatchObject({ status: 0, stdout: expect.stringContaining('deploy') });
    expect(remotePlan).toEqual(plan);

    const remoteApply = await steward('apply', '--yes', '--remote');
    await nomad.api('DELETE', '/v1/acl/policy/deploy');
    const apply = await steward('apply', '--yes');
    expect(apply).toMatchObject({ status: 0, stdout: expect.stringContaining('deploy') });
    expect(remoteApply).toMatchObject({ status: 0, stdout: apply.stdout });

    for (const command of ['status', 'sweep']) {
      const [local, remote] = await both('--json', command);
      expect(JSON.parse(local.stdout).tokens).toHaveLength(5);
      expect(remote).toEqual({ ...local, status: 0 });
    }
  });

  test('--remote says so when the deployed manifest differs from the local one', async () => {
    edit('ci: { policies: [deploy] }', 'ci: { policies: [deploy, read] }');
    edit(
      '      volumes: { rules',
      `      read: { rules: 'node { policy = "read" }' }\n      volumes: { rules`,
    );
    for (const { status, stderr } of await Promise.all(
      ['plan', 'status'].map((one) => steward(one, '--remote')),
    )) {
      expect(stderr).toContain('differs from the local one');
      expect(status).toBe(0);
    }
  });

  test('a deployment rotates the changed declaration onto its new policy, and no other', async () => {
    const [ci, ...others] = TOKENS.map(tokenIn);
    await deploy();
    expect((await selfOf(tokenIn('prod/apps/ci'))).Policies.toSorted()).toEqual(['deploy', 'read']);
    expect(TOKENS.slice(1).map(tokenIn)).toEqual(others);
    expect(await selfOf(ci)).toMatchObject({ Policies: ['deploy'] });
  });

  test('an update that fails rolls back without running anything, and keeps every token', async () => {
    await aws.secrets.idle();
    const tokens = TOKENS.map(tokenIn);
    const triggered = () => aws.calls.filter(({ caller }) => caller.includes('Provider')).length;
    const before = triggered();
    edit('secret: idp/nomad', 'secret: idp/misspelt');
    await expect(deploy()).rejects.toThrow(/idp\/misspelt/);
    edit('secret: idp/misspelt', 'secret: idp/nomad');

    expect(triggered() - before).toBe(1);
    expect(TOKENS.map(tokenIn)).toEqual(tokens);
    expect(await fire(/SyncAclSchedule/)).toMatchObject({ failures: [] });
  });

  test('T5: the sweep clears stranded rotations, and gives a removed token its grace although its secret is gone', async () => {
    const web = tokenIn('prod/mesh/web');
    edit('    tokens:\n      web: { description: Web tier, roles: [web] }\n', '');
    await deploy();
    expect(tokenIn('prod/mesh/web')).toBe(web);
    aws.secrets.deleteSecret({ SecretId: 'prod/mesh/web', ForceDeleteWithoutRecovery: true });

    const stranded = randomUUID();
    const version = { ClientRequestToken: stranded, SecretString: 'none', VersionStages: ['AWSPENDING'] };
    for (const SecretId of ['prod/apps/ci', 'prod/apps/credential'])
      aws.secrets.putSecretValue({ SecretId, ...version });
    const authorise = aws.intercept;
    aws.intercept = (call) => {
      authorise(call);
      if (!call.action.endsWith('DescribeSecret') || call.resource.includes('mesh/web')) return undefined;
      const described = aws.secrets.describeSecret(call.input);
      const longAgo = new Date(Date.now() - HOUR);
      return (
        described.VersionIdsToStages[stranded] && {
          ...described,
          LastChangedDate: longAgo,
          LastRotatedDate: longAgo,
        }
      );
    };

    const { rotated, changes }: any = await fire(/SweepTokensSchedule/);
    expect(rotated).toEqual(['apps/ci', 'apps/credential']);
    expect(changes).toContainEqual(
      expect.objectContaining({ cluster: 'mesh', action: 'delete', outcome: 'waiting' }),
    );
    await consul.api('GET', '/v1/acl/token/self', undefined, web);
  });

  test('the sweep replaces a credential that has no schedule', async () => {
    await handler('sweep-tokens').invoke({ rotate: ['mesh/credential'], cluster: 'mesh' });

    expect(await consul.api('GET', '/v1/acl/tokens', undefined, tokenIn('prod/mesh/credential'))).not.toEqual(
      [],
    );
  });

  test("every AWS call was allowed by its function's role", () => {
    expect(stack.requests.length).toBeGreaterThan(100);
    expect(stack.requests.filter(({ allowed }) => !allowed)).toEqual([]);
  });

  test('every grant was the only one to allow some call, or is used by Lambda itself', () => {
    const byLambda =
      /^logs:(CreateLogStream|PutLogEvents)$|^sqs:(ReceiveMessage|DeleteMessage|GetQueueAttributes)$/;
    const spare = ['rotate-token', 'sweep-tokens', 'sync-acl', 'provision-volumes'].flatMap((kind) => {
      const grants = stack.grantsOf(roleOf(kind));
      const needed = stack.requests
        .filter(({ role }) => role === roleOf(kind))
        .map((request) => grants.filter((grant) => permits(grant, request)))
        .flatMap((allowing) => (allowing.length === 1 ? allowing : []));
      return grants.filter((grant) => !needed.includes(grant) && !byLambda.test(grant.action));
    });
    expect(spare).toEqual([]);
  });

  test.each([
    ['sweep-tokens', 'PutSecretValue', 'prod/apps/ci', {}],
    ['sweep-tokens', 'UpdateSecretVersionStage', 'prod/apps/ci', { VersionStage: 'AWSCURRENT' }],
    ['sweep-tokens', 'UpdateSecretVersionStage', 'prod/apps/credential', { VersionStage: 'AWSCURRENT' }],
    ['sweep-tokens', 'GetSecretValue', 'idp/nomad', {}],
    ['sweep-tokens', 'RotateSecret', 'prod/mesh/credential', {}],
    ['rotate-token', 'PutSecretValue', 'prod/mesh/credential', {}],
    ['rotate-token', 'GetSecretValue', 'idp/nomad', {}],
    ['sync-acl', 'GetSecretValue', 'prod/apps/ci', {}],
    ['sync-acl', 'PutSecretValue', 'prod/apps/ci', {}],
    ['provision-volumes', 'GetSecretValue', 'prod/apps/credential', {}],
    ['provision-volumes', 'GetSecretValue', 'prod/apps/ci', {}],
    ['provision-volumes', 'PutSecretValue', 'prod/apps/volumes', {}],
  ])('%s may not %s on %s', (kind, action, secret, input) => {
    const [request] = stack.requestsFor({
      action: `secretsmanager:${action}`,
      resource: aws.secrets.arnOf(secret),
      input,
    });
    expect(stack.grantsOf(roleOf(kind)).filter((grant) => permits(grant, request))).toEqual([]);
  });

  test("every metric that an alarm watches was emitted by a handler, or is AWS's own", () => {
    const emitted = stack.everyFunction
      .flatMap(({ logs }) => logs)
      .filter((line) => line.startsWith('{"_aws"'))
      .map((line) => JSON.parse(line))
      .flatMap((record) =>
        record._aws.CloudWatchMetrics.flatMap(({ Namespace, Dimensions: [keys], Metrics }) =>
          Metrics.map(({ Name }) =>
            [Namespace, Name, ...keys.flatMap((key) => [key, record[key]])].join(' '),
          ),
        ),
      );
    const watched = stack
      .ofType('AWS::CloudWatch::Alarm')
      .map(({ properties: { Namespace, MetricName, Dimensions } }) =>
        [Namespace, MetricName, ...Dimensions.flatMap(({ Name, Value }) => [Name, Value])].join(' '),
      );
    const ofAws =
      /^AWS\/Lambda Errors FunctionName steward-prod-|^AWS\/SQS ApproximateNumberOfMessagesVisible QueueName /;
    expect(watched).toHaveLength(13);
    expect(watched.filter((metric) => !emitted.includes(metric) && !ofAws.test(metric))).toEqual([]);
  });

  test('S1: no secret is in a template, an asset, a log or an event', () => {
    const secrets = [...canaries, ...TOKENS.slice(0, 3).map(tokenIn), tokenIn('prod/apps/credential')];
    const texts = [
      ...filesUnder(current.directory).map((path) => readFileSync(path, 'utf8')),
      ...stack.everyFunction.map(({ logs }) => logs.join('\n')),
      JSON.stringify(aws.events),
    ];
    expect(texts.filter((text) => text.includes('"secret":"idp/nomad"')).length).toBeGreaterThanOrEqual(4);
    expect(secrets.filter((secret) => texts.some((text) => text.includes(secret)))).toEqual([]);
  });
});
