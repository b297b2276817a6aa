import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { RemovalPolicy, Validations } from 'aws-cdk-lib/core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { cliIn } from '../support/steward.ts';
import { findTool } from '../support/tools.ts';
import { SandboxStack } from './cloudformation.ts';
import { manifestWith, synthesize, type Synthesized } from './synthesize.ts';

const KEY = 'arn:aws:kms:us-east-1:123456789012:key/theirs';
const withKey = (scope) => ({ referencedKeys: [Key.fromKeyArn(scope, 'Theirs', KEY)] });
const tokensNamed = (names: string[]) =>
  Object.fromEntries(names.map((name) => [name, { policies: ['read'] }]));

describe('at synthesis', () => {
  const manifest = manifestWith({ tokens: tokensNamed(['ci']) });

  test.each([
    [{ existingSecrets: ['apps/cj'] }, /"apps\/cj", which is not among `tokens`. Did you mean "apps\/ci"/],
    [{ existingSecrets: 'apps/ci' }, /must be 'all', or a list/],
    [{ existingSecrets: 'all', removalPolicy: RemovalPolicy.DESTROY }, /would delete a secret/],
  ])('%j is refused', (props, message) => {
    expect(() => synthesize({ manifest, ...props })).toThrow(message);
  });

  test('a reader may use the customer keys for that secret alone', () => {
    const { ofType } = synthesize((scope) => ({ manifest, existingSecrets: 'all', ...withKey(scope) }), {
      extend: (steward, scope) =>
        steward
          .token('apps/ci')
          .grantRead(new Role(scope, 'Reader', { assumedBy: new ServicePrincipal('ec2.amazonaws.com') })),
    });
    const arn = { Ref: ofType('Custom::StewardExistingSecret')[0].id };
    const policy = ofType('AWS::IAM::Policy').find(({ id }) => id.startsWith('Reader'));
    expect(policy.Properties.PolicyDocument.Statement).toMatchObject([
      { Resource: arn },
      { Resource: KEY, Condition: { StringEquals: { 'kms:EncryptionContext:SecretARN': arn } } },
    ]);
  });

  test("a stack's 200 tokens fit in the functions' policies", () => {
    const tokens = tokensNamed(
      Array.from({ length: 200 }, (_, index) => `a-service-with-a-rather-long-name-${index}`),
    );
    const { ofType } = synthesize({ manifest: manifestWith({ tokens }), existingSecrets: 'all' });
    expect(ofType('AWS::SecretsManager::RotationSchedule')).toHaveLength(200);
  });
});

// One story: each test goes on from where the last one left the stack.
describe('from cron to a stack', () => {
  let nomad, aws, stack: SandboxStack, current: Synthesized;
  /** Every token that a consumer has read. */
  const inUse = new Set<string>();

  const manifest = (names: string[]) =>
    manifestWith({
      address: nomad.address,
      policies: { read: { rules: 'namespace "default" { policy = "read" }' } },
      tokens: tokensNamed(names),
    });
  const describeSecret = (name) => aws.secrets.describeSecret({ SecretId: `prod/apps/${name}` });
  const valueOf = (name) => aws.secrets.getSecretValue({ SecretId: `prod/apps/${name}` }).SecretString;
  const tokenOf = (name) => JSON.parse(valueOf(name)).secret_id;
  const cron = async (...args) =>
    expect(await cliIn({ 'steward.yaml': manifest(['ci', 'web']) }, aws.env)(...args)).toMatchObject({
      status: 0,
    });

  async function expectNobodyRefused(...names: string[]) {
    for (const name of names) inUse.add(tokenOf(name));
    for (const token of inUse) await nomad.api('GET', '/v1/jobs', undefined, token);
  }

  async function deploy(names: string[], existingSecrets, more: any = withKey) {
    const next = synthesize((scope) => ({ manifest: manifest(names), existingSecrets, ...more(scope) }), {
      extend: (steward) =>
        Validations.of(steward).acknowledge({ id: 'nomad-steward:plain-http', reason: 'It is on loopback.' }),
    });
    await stack.deploy(next, current).finally(() => aws.secrets.idle());
    current = next;
  }

  async function expectRotation(...names: string[]) {
    for (const name of names) {
      const before = tokenOf(name);
      expect(describeSecret(name).RotationEnabled).toBe(true);
      aws.secrets.rotateSecret({ SecretId: `prod/apps/${name}` });
      await aws.secrets.idle();
      expect(tokenOf(name)).not.toBe(before);
    }
    await expectNobodyRefused(...names);
  }

  beforeAll(async () => {
    let node;
    [nomad, aws, node] = await Promise.all([startNomad(), startAws(), findTool('node24')]);
    stack = new SandboxStack(aws, node);
    aws.secrets.createSecret({ Name: 'prod/apps/credential', SecretString: nomad.token });
    aws.secrets.createSecret({ Name: 'prod/apps/web', KmsKeyId: KEY });
  });
  afterAll(() => Promise.all([aws?.stop(), nomad?.stop()]));

  test('cron makes the secrets, and rotates them', async () => {
    await cron('apply', '--create', '--yes');
    await expectNobodyRefused('ci', 'web');
    await cron('rotate', '--all');
    await expectNobodyRefused('ci', 'web');
  });

  test('a deployment that cannot take the secrets says why, and cron goes on', async () => {
    await expect(deploy(['ci', 'web'], 'all', () => ({}))).rejects.toThrow(/key\/theirs.*`referencedKeys`/);
    await expect(deploy(['ci', 'web', 'new'], 'all')).rejects.toThrow(/prod\/apps\/new does not exist/);
    await cron('rotate', '--all');
    await expectNobodyRefused('ci', 'web');
  });

  test('the stack takes them as they are, and rotates them, with no consumer refused', async () => {
    const before = ['ci', 'web'].map(valueOf);
    await deploy(['ci', 'web', 'new'], ['apps/ci', 'apps/web']);
    expect(['ci', 'web'].map(valueOf)).toEqual(before);
    await expectRotation('ci', 'web', 'new');
  });

  test('a secret that the stack made joins them, and its rotation stays on', async () => {
    const { ARN } = describeSecret('new');
    await deploy(['ci', 'web', 'new'], 'all');
    expect(describeSecret('new').ARN).toBe(ARN);
    await expectRotation('new');
  });

  test('one that is taken from them fails the deployment, and loses nothing', async () => {
    await expect(deploy(['ci', 'web', 'new'], ['apps/web', 'apps/new'])).rejects.toThrow(/already exists/);
    await expectRotation('ci');
  });

  test('removed tokens are declared again, with no secret deleted', async () => {
    const arns = () => ['ci', 'new'].map((name) => describeSecret(name).ARN);
    const before = arns();
    await deploy(['web'], 'all');
    expect(describeSecret('ci').RotationEnabled).toBe(false);

    await deploy(['ci', 'web', 'new'], 'all');
    expect(arns()).toEqual(before);
    await expectRotation('ci', 'new');
    expect(aws.calls.filter(({ action }) => action.endsWith('DeleteSecret'))).toEqual([]);
  });

  test('a secret that Terraform made, with no version, gets a token', async () => {
    aws.secrets.createSecret({ Name: 'prod/apps/empty' });
    await deploy(['ci', 'web', 'new', 'empty'], 'all');
    await expectRotation('empty');
  });

  test("someone else's value or rotation is left as it is", async () => {
    aws.secrets.createSecret({ Name: 'prod/apps/db', SecretString: 'hunter2' });
    await expect(deploy(['ci', 'web', 'new', 'db'], 'all')).rejects.toThrow(/neither Steward's nor a token/);
    expect(valueOf('db')).toBe('hunter2');

    const { arn: RotationLambdaARN } = stack.functions.get('steward-prod-sync-acl')!;
    aws.secrets.rotateSecret({ SecretId: 'prod/apps/db', RotationLambdaARN, RotateImmediately: false });
    await expect(deploy(['ci', 'web', 'new', 'db'], 'all')).rejects.toThrow(/is rotated by/);
    expect(describeSecret('db')).toMatchObject({ RotationEnabled: true, RotationLambdaARN });
  });
});
