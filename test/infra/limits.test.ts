import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { SubnetFilter, SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountPrincipal, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { CfnResource, Duration, Stack, Validations } from 'aws-cdk-lib/core';
import { describe, expect, test } from 'vitest';
import { Steward } from '../../infra/index.ts';
import { failureReason } from '../../lib/deployment/failure-reason.ts';
import { grantsIn, permits } from './iam.ts';
import {
  ACCOUNT,
  ancestorsOf,
  evaluate,
  manifestWith,
  newApp,
  RECOMMENDED_FLAGS,
  REGION,
  synthesize,
} from './synthesize.ts';

const manifest = manifestWith({ tokens: { ci: { policies: ['deploy'] } } });
const newStack = () => new Stack(newApp(), 'Stack', { env: { account: ACCOUNT, region: REGION } });
const warningsIn = (stack, pattern) =>
  Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp(pattern));

describe("IAM's limits", () => {
  const referringTo = (count: number, nameLength: number) => {
    const names = Array.from({ length: count }, (_, index) => `${index}/`.padEnd(nameLength, 'x'));
    const policies = names.map((secret, index) => [`p${index}`, { rules: { secret } }]);
    return { names, manifest: manifestWith({ policies: Object.fromEntries(policies) }) };
  };

  test.each([
    [90, 20, {}],
    [40, 300, {}],
    [500, 40, RECOMMENDED_FLAGS],
  ])('%i secrets with names of %i characters fit, each granted by name', (count, nameLength, flags) => {
    const { names, ...props } = referringTo(count, nameLength);
    const { ofType, resources } = synthesize(props, { app: newApp(flags) });
    const documentsOf = (type) =>
      ofType(type).map(({ Properties }) => evaluate(Properties.PolicyDocument, () => 'a'.repeat(150)));
    const [inline, managed] = [documentsOf('AWS::IAM::Policy'), documentsOf('AWS::IAM::ManagedPolicy')];

    expect(JSON.stringify(inline).length).toBeLessThanOrEqual(10_240);
    expect(managed.length).toBeLessThanOrEqual(10);
    for (const document of managed) expect(JSON.stringify(document).length).toBeLessThanOrEqual(6144);
    const readable = [...inline, ...managed]
      .flatMap(grantsIn)
      .filter(({ action }) => action === 'secretsmanager:GetSecretValue')
      .map(({ resource }) => resource.split(':secret:')[1]);
    expect([...new Set(readable)].toSorted()).toEqual(
      [...names, 'prod/apps/credential'].map((name) => `${name}-??????`).toSorted(),
    );
    expect([...ancestorsOf(resources, ofType('Custom::Trigger')[0].id)]).toEqual(
      expect.arrayContaining(ofType('AWS::IAM::ManagedPolicy').map(({ id }) => id)),
    );
  });

  test('more than a role can name are refused, with the way to split them', () => {
    expect(() => new Steward(newStack(), 'Steward', referringTo(400, 200))).toThrow(
      /sync-acl needs more secrets.*`field`.*second manifest/,
    );
  });
});

describe("a secret's ARN", () => {
  const credential = (region, name) =>
    manifestWith({
      prune: true,
      credential: { secret: `arn:aws:secretsmanager:${region}:${ACCOUNT}:secret:${name}` },
    });

  test('in another region is refused only if the stack is to rotate it', () => {
    const rotated = credential('eu-west-1', 'a-AbCdEf');
    expect(() => new Steward(newStack(), 'Steward', { manifest: rotated })).not.toThrow();
    Object.assign(rotated.clusters.apps, { credentialRotation: { every: '30d' } });
    expect(() => new Steward(newStack(), 'Steward', { manifest: rotated })).toThrow(
      /not in the stack's region/,
    );
  });

  test('that may or may not have its suffix is granted as both', () => {
    const [{ Properties }] = synthesize({ manifest: credential(REGION, 'nomad-server') }).ofType(
      'AWS::IAM::Policy',
    );
    const secrets = grantsIn(evaluate(Properties.PolicyDocument, () => '')).flatMap(
      ({ resource }) => resource.split(':secret:')[1] ?? [],
    );
    expect([...new Set(secrets)]).toEqual(['nomad-server', 'nomad-server-??????']);
  });
});

describe('subnets', () => {
  const place = (vpcSubnets) => {
    const stack = newStack();
    return Stack.of(new Steward(stack, 'Steward', { manifest, vpc: new Vpc(stack, 'Vpc'), vpcSubnets }));
  };

  test('a selection of none is refused', () => {
    expect(() => place({ subnetFilters: [SubnetFilter.byIds(['subnet-typo'])] })).toThrow(
      'selects no subnet',
    );
  });

  test('public ones draw a warning', () => {
    expect(warningsIn(place({ subnetType: SubnetType.PUBLIC }), 'vpcEndpoints')).toHaveLength(1);
  });
});

describe('vpcEndpoints', () => {
  const withEndpoints = (vpcEndpoints) =>
    synthesize((stack) => ({ manifest, vpc: new Vpc(stack, 'Vpc'), vpcEndpoints }));

  test('admit every range that private DNS sends to them', () => {
    const groups = withEndpoints(true)
      .ofType('AWS::EC2::SecurityGroup')
      .filter(({ id }) => !id.includes('Functions'));
    const everyRange = expect.objectContaining({ CidrIp: '0.0.0.0/0', FromPort: 443, ToPort: 443 });
    expect(groups.map(({ Properties }) => Properties.SecurityGroupIngress)).toEqual([
      [everyRange],
      [everyRange],
    ]);
  });

  test('may be a list, for a VPC that has the others', () => {
    const made = withEndpoints(['events']).ofType('AWS::EC2::VPCEndpoint');
    expect(made.map(({ Properties }) => evaluate(Properties.ServiceName, () => ''))).toEqual([
      `com.amazonaws.${REGION}.events`,
    ]);
    expect(() => withEndpoints(['secrets-manager'])).toThrow('Did you mean "secretsmanager"?');
  });
});

test("grantInvoke names each function that takes commands, and neither rotate-token nor another manifest's", () => {
  const { ofType } = synthesize(
    { manifest },
    {
      extend: (steward, stack) =>
        steward.grantInvoke(new Role(stack, 'OnCall', { assumedBy: new AccountPrincipal(ACCOUNT) })),
    },
  );
  const { Properties } = ofType('AWS::IAM::Policy').find(({ id }) => id.startsWith('OnCall'));
  const grants = grantsIn(evaluate(Properties.PolicyDocument, () => ''));
  const mayInvoke = (name) => {
    const resource = `arn:aws:lambda:${REGION}:${ACCOUNT}:function:steward-${name}`;
    return grants.some((grant) => permits(grant, { action: 'lambda:InvokeFunction', resource, context: {} }));
  };
  const allowed = [
    'prod-sweep-tokens',
    'prod-sync-acl',
    'prod-provision-volumes',
    'prod-drain-nodes',
    'prod-save-snapshots',
  ];
  expect([...allowed, 'prod-rotate-token', 'prod-eu-sweep-tokens'].filter(mayInvoke)).toEqual(allowed);
});

test('a stack past 500 resources is refused, with the number of tokens to move', () => {
  const room = 500 - Object.keys(synthesize({ manifest }).resources).length;
  const withOthers = (count) =>
    synthesize(
      { manifest },
      {
        extend(_steward, stack) {
          Array.from(
            { length: count },
            (_, index) => new CfnResource(stack, `Other${index}`, { type: 'AWS::SNS::Topic' }),
          );
        },
      },
    );
  expect(() => withOthers(room)).not.toThrow();
  expect(() => withOthers(room + 3)).toThrow(/has 503 resources.* put 2 of the tokens/);
});

describe('synthesis speaks of', () => {
  const said = (level, pattern, props, extend?) =>
    synthesize(props, { extend }).messages.filter(
      (one) => one.level === level && pattern.test(one.entry.data),
    ).length;

  test('an http address with no VPC, as an error that can be acknowledged', () => {
    const errors = (props, extend?) => said('error', /in the clear/, props, extend);
    const plain = { manifest, addresses: { apps: 'http://nomad.internal:4646' } };
    const acknowledge = (_steward, stack) =>
      Validations.of(stack).acknowledge({ id: 'nomad-steward:plain-http', reason: 'A trial.' });
    expect([errors(plain), errors({ manifest }), errors(plain, acknowledge)]).toEqual([1, 0, 0]);
    expect(errors((stack) => ({ ...plain, vpc: new Vpc(stack, 'Vpc') }))).toBe(0);
  });

  test('alarms that reach nobody, as a warning', () => {
    const warnings = (props, extend?) => said('warning', /Nobody is subscribed/, props, extend);
    const subscribe = (steward) =>
      steward.alarmTopic.addSubscription(new EmailSubscription('ops@example.com'));
    expect([warnings({ manifest }), warnings({ manifest }, subscribe)]).toEqual([1, 0]);
    expect(warnings((stack) => ({ manifest, alarmTopic: new Topic(stack, 'Pager') }))).toBe(0);
  });
});

test("a reader in another account draws a warning about the key's policy, and one in this account none", () => {
  const warningsFor = (readerIn) => {
    const stack = newStack();
    const steward = new Steward(stack, 'Steward', { manifest, encryptionKey: new Key(stack, 'Key') });
    steward.token('apps/ci').grantRead(readerIn(stack));
    return warningsIn(stack, "key's policy");
  };
  expect(warningsFor(() => new AccountPrincipal('210987654321'))).toHaveLength(1);
  const assumedBy = new ServicePrincipal('ec2.amazonaws.com');
  expect(warningsFor((stack) => new Role(stack, 'Reader', { assumedBy }))).toEqual([]);
});

test.each([
  [5, 30, 60],
  [60, 120, 240],
])('with runs every %i minutes, alarms span %i and %i in periods of 5', (runEvery, fault, silence) => {
  const { ofType } = synthesize({ manifest, runEvery: Duration.minutes(runEvery) });
  const alarm = (name) => ofType('AWS::CloudWatch::Alarm').find(({ id }) => id.includes(name)).Properties;
  expect(alarm('SweepFailed')).toMatchObject({
    Period: 300,
    EvaluationPeriods: fault / 5,
    DatapointsToAlarm: 1,
  });
  expect(alarm('SweepSilent')).toMatchObject({
    Period: 300,
    EvaluationPeriods: silence / 5,
    DatapointsToAlarm: silence / 5,
  });
});

test("a deployment's reason keeps its cause, its remedy and the log group, whatever the failures hold", () => {
  const message = `The cause ${'"é\n'.repeat(3000)} Do this.`;
  const failures = Array.from({ length: 50 }, (_, index) => ({
    cluster: `c${index}`,
    subject: `c${index}/ci`,
    code: 'rejected' as const,
    message,
  }));
  const reason = failureReason(failures, 'Logs');
  expect(reason).toMatch(/^50 failed.\nc0\/ci: The cause [^]* Do this.\nThe log group Logs /);
  expect(Buffer.byteLength(JSON.stringify(reason))).toBeLessThanOrEqual(1200);
});
