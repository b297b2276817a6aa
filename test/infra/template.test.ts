import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { Port, SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib/core';
import { AwsSolutionsChecks } from 'cdk-nag';
import { beforeAll, describe, expect, test } from 'vitest';
import { Steward } from '../../infra/index.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import {
  ancestorsOf,
  evaluate,
  FULL,
  manifestWith,
  newApp,
  RECOMMENDED_FLAGS,
  synthesize,
  type Synthesized,
} from './synthesize.ts';

const ci = { policies: ['deploy'] };
const oneToken = manifestWith({ tokens: { ci } });
const idsOf = (resources) => resources.map(({ id }) => id);
const namesOfFunctions = ({ ofType }: Synthesized) =>
  ofType('AWS::Lambda::Function').flatMap(({ Properties }) => Properties.FunctionName ?? []);
const importedVpc = (stack) =>
  Vpc.fromVpcAttributes(stack, 'Vpc', {
    vpcId: 'vpc-0123456789abcdef0',
    vpcCidrBlock: '10.0.0.0/16',
    availabilityZones: ['us-east-1a'],
    privateSubnetIds: ['subnet-0123456789abcdef0'],
    privateSubnetRouteTableIds: ['rtb-0123456789abcdef0'],
  });

/** Every prop that adds a resource. */
const everything = (manifest) => (stack) => ({
  manifest,
  vpc: importedVpc(stack),
  vpcEndpoints: true,
  encryptionKey: new Key(stack, 'Key', { enableKeyRotation: true }),
  autoScalingGroupNames: ['nomad-clients'],
  ec2StateChanges: true,
});

describe('the full example in a VPC', () => {
  let full: Synthesized, findings;
  beforeAll(() => {
    const app = newApp(RECOMMENDED_FLAGS);
    full = synthesize(everything(FULL), {
      app,
      extend(steward, stack) {
        const servers = SecurityGroup.fromSecurityGroupId(stack, 'Servers', 'sg-0123456789abcdef0');
        servers.connections.allowFrom(steward, Port.tcp(4646));
      },
    });
    findings = new AwsSolutionsChecks().validateScope(app).violations;
  });

  test("passes cdk-nag's AWS Solutions pack", () => {
    expect(findings.map(({ ruleName, violatingResources }) => [ruleName, violatingResources])).toEqual([]);
  });

  test('each schedule waits for the invoke permission, the role policy and the sync', () => {
    const schedules = full.ofType('AWS::SecretsManager::RotationSchedule');
    expect(schedules).toHaveLength(5);
    for (const { DependsOn, Properties } of schedules) {
      const awaited = [/RotateTokenSecretsManager/, /RotateTokenRoleDefaultPolicy/, /SyncAclRun/];
      expect(DependsOn).toEqual(expect.arrayContaining(awaited.map((id) => expect.stringMatching(id))));
      expect(Properties.RotationRules.Duration).toMatch(/^\d+h$/);
    }
  });

  test('the sweep follows every schedule, and volumes follow the sweep', () => {
    const [sweep, volumes] = [/SweepTokensRun/, /VolumesRun/].map((name) =>
      idsOf(full.ofType('Custom::Trigger')).find((id) => name.test(id)),
    );
    const schedules = idsOf(full.ofType('AWS::SecretsManager::RotationSchedule'));
    expect([...ancestorsOf(full.resources, sweep)]).toEqual(expect.arrayContaining(schedules));
    expect(ancestorsOf(full.resources, volumes)).toContain(sweep);
  });

  test('nothing runs before the endpoints, or a security group rule that was added later', () => {
    const routes = idsOf([
      ...full.ofType('AWS::EC2::VPCEndpoint'),
      ...full.ofType('AWS::EC2::SecurityGroupIngress'),
    ]);
    expect(routes.filter((id) => id.startsWith('Servers'))).toHaveLength(1);
    for (const { id } of [
      ...full.ofType('Custom::Trigger'),
      ...full.ofType('AWS::SecretsManager::RotationSchedule'),
    ])
      expect([...ancestorsOf(full.resources, id)]).toEqual(expect.arrayContaining(routes));
  });

  test('Secrets Manager has one invoke permission, for this account alone', () => {
    const permissions = full.ofType('AWS::Lambda::Permission').map(({ Properties }) => Properties);
    expect(permissions.filter(({ Principal }) => Principal.startsWith('secretsmanager'))).toMatchObject([
      { SourceAccount: { Ref: 'AWS::AccountId' } },
    ]);
  });

  test('each function has a role of its own, on Node 24 and arm64, with no reserved concurrency', () => {
    const functions = full
      .ofType('AWS::Lambda::Function')
      .map(({ Properties }) => Properties)
      .filter(({ FunctionName }) => FunctionName);
    expect(new Set(functions.map(({ Role }) => JSON.stringify(Role))).size).toBe(4);
    for (const properties of functions) {
      expect(properties).toMatchObject({ Runtime: 'nodejs24.x', Architectures: ['arm64'], VpcConfig: {} });
      expect(properties).not.toHaveProperty('ReservedConcurrentExecutions');
    }
  });

  test('the queue reports failures message by message, and outwaits the function', () => {
    const [deadLetters, queue] = full.ofType('AWS::SQS::Queue');
    const { Timeout } = full
      .ofType('AWS::Lambda::Function')
      .find(({ id }) => id.includes('Volumes')).Properties;
    expect(queue.Properties.VisibilityTimeout).toBeGreaterThan(Timeout);
    expect(queue.Properties.RedrivePolicy.deadLetterTargetArn).toEqual({
      'Fn::GetAtt': [deadLetters.id, 'Arn'],
    });
    expect(full.ofType('AWS::Lambda::EventSourceMapping')).toMatchObject([
      { Properties: { FunctionResponseTypes: ['ReportBatchItemFailures'] } },
    ]);
  });

  test('each alarm notifies a topic that CloudWatch may publish to, and has its part of the runbook', () => {
    const [topic] = full.ofType('AWS::SNS::Topic');
    const runbook = readFileSync(packagePath('docs/operate/runbook.md'), 'utf8');
    const alarms = full.ofType('AWS::CloudWatch::Alarm').map(({ Properties }) => Properties);
    expect(alarms).toHaveLength(13);
    for (const { AlarmName, AlarmActions, TreatMissingData } of alarms) {
      expect(AlarmActions).toEqual([{ Ref: topic.id }]);
      expect(TreatMissingData).toBe(AlarmName.endsWith('Silent') ? 'breaching' : 'notBreaching');
      expect(runbook).toMatch(new RegExp(`^### .*${AlarmName.replace('steward-prod-', '')}`, 'm'));
    }
    expect(full.ofType('AWS::SNS::TopicPolicy')[0].Properties.PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
    );
  });

  test("the runbook has the dashboard's query of changes, and the sweep knows which tokens are new", () => {
    const runbook = readFileSync(packagePath('docs/operate/runbook.md'), 'utf8');
    const [query] = /^filter message in \["ACL Changed"[^`]*limit \d+/m.exec(runbook)!;
    const body = full.ofType('AWS::CloudWatch::Dashboard')[0].Properties.DashboardBody['Fn::Join'][1];
    expect(body.join('')).toContain(JSON.stringify(query).slice(1, -1));
    const sweep = full.ofType('AWS::Lambda::Function').find(({ id }) => id.includes('SweepTokens'));
    expect(sweep.Properties.Environment.Variables.STEWARD_NEW_TOKEN_MINUTES).toBe('60');
  });

  // A new id replaces its resource. That turns a rotation off, or collides with a name that is in use.
  test('the logical ids of what has a name or holds state never change', () => {
    const kept =
      /Secret$|RotationSchedule|Lambda::Function|SQS::Queue$|SNS::Topic$|LogGroup|CloudWatch|SecurityGroup$|VPCEndpoint/;
    const ids = Object.keys(full.resources).filter(
      (id) => id.startsWith('Steward') && kept.test(full.resources[id].Type),
    );
    expect(ids.toSorted()).toMatchInlineSnapshot(`
      [
        "StewardMonitoringCertificateNearExpiry300A88BD",
        "StewardMonitoringClusterWipedA15187C3",
        "StewardMonitoringDashboard46845D83",
        "StewardMonitoringDeadLetters985C0100",
        "StewardMonitoringNewManagementToken76C41CA9",
        "StewardMonitoringRotationFailedB513B762",
        "StewardMonitoringRotationOverdue4C72C45D",
        "StewardMonitoringSweepFailed72E667AE",
        "StewardMonitoringSweepSilentEAD7DB02",
        "StewardMonitoringSyncFailedF3A0B5E5",
        "StewardMonitoringSyncSilent20AC9C35",
        "StewardMonitoringTokenNearExpiry1AF97F49",
        "StewardMonitoringTopicA282B2EC",
        "StewardMonitoringVolumeFailedC1B771BA",
        "StewardMonitoringVolumesSilentB5511170",
        "StewardNetworkEventBridgeA65495CF",
        "StewardNetworkEventBridgeSecurityGroup88D386A1",
        "StewardNetworkFunctions17393703",
        "StewardNetworkSecretsManager2F4E9B46",
        "StewardNetworkSecretsManagerSecurityGroupDB65AA7C",
        "StewardProvisionVolumesDeadLettersE90E7223",
        "StewardProvisionVolumesFunctionDBFD738C",
        "StewardProvisionVolumesLogs19EBC1C4",
        "StewardProvisionVolumesQueue7DC44E3F",
        "StewardRotateTokenFunctionC1F548BA",
        "StewardRotateTokenLogs93663956",
        "StewardSweepTokensFunction7CE20E94",
        "StewardSweepTokensLogs96BBDE67",
        "StewardSyncAclFunction7D85780D",
        "StewardSyncAclLogsEFDEF237",
        "StewardTokensprodappsciRotation52ACB0D2",
        "StewardTokensprodappsciSecretDA36D97D",
        "StewardTokensprodappscredentialRotationBED75BDD",
        "StewardTokensprodappsvolumesRotationEE613BFC",
        "StewardTokensprodappsvolumesSecret092144C1",
        "StewardTokensprodmeshwebRotation261A8958",
        "StewardTokensprodmeshwebSecretBA34C807",
        "StewardTokensteamsplatformautoscalerRotation3FA3E8B3",
        "StewardTokensteamsplatformautoscalerSecret8700F4BC",
      ]
    `);
  });
});

test('no change to a declaration, an address or the order of tokens touches a secret', () => {
  const secretsOf = (keys) =>
    synthesize({ manifest: manifestWith(keys) })
      .ofType('AWS::SecretsManager::Secret')
      .map(({ id, Properties, DeletionPolicy }) => ({ id, Properties, DeletionPolicy }));
  const [before] = secretsOf({ tokens: { ci } });
  const changed = {
    policies: ['other'],
    expirationTtl: '30d',
    rotation: { every: '7d' },
    secretName: 'prod/apps/ci',
  };
  expect(
    secretsOf({ address: 'https://elsewhere:4646', tokens: { added: ci, renamed: changed } }),
  ).toContainEqual(before);
  expect(before).toMatchObject({
    DeletionPolicy: 'RetainExceptOnCreate',
    Properties: { Name: 'prod/apps/ci', SecretString: '{"format":1,"secret_id":"not-rotated-yet"}' },
  });
});

test.each([
  [{ tokens: { ci } }, ['rotate-token', 'sweep-tokens', 'sync-acl']],
  [{ credentialRotation: { every: '30d' } }, ['rotate-token', 'sweep-tokens', 'sync-acl']],
  [{}, ['sweep-tokens', 'sync-acl']],
  [{ volumes: { cache: { pluginId: 'mkdir' } } }, ['provision-volumes', 'sweep-tokens', 'sync-acl']],
])('%j makes only %j', (keys, kinds) => {
  const made = synthesize({ manifest: manifestWith(keys) });
  expect(namesOfFunctions(made)).toEqual(kinds.map((kind) => `steward-prod-${kind}`));
});

test("200 tokens fit CloudFormation's, IAM's and Lambda's limits, with the grants and alarms of one", () => {
  const withTokens = (count) => {
    const tokens = Array.from({ length: count }, (_, index) => [
      `t${index}`,
      { ...ci, secretName: `${index}/${'x'.repeat(95)}` },
    ]);
    const manifest = manifestWith({
      credentialRotation: { every: '30d' },
      tokens: Object.fromEntries(tokens),
      namespaces: { payments: {} },
      volumes: { cache: { pluginId: 'mkdir' } },
    });
    return synthesize(everything({ ...manifest, name: 'n'.repeat(32) }));
  };
  const [one, many] = [withTokens(1), withTokens(199)];
  const sizeOf = (value) => JSON.stringify(evaluate(value, () => 'a'.repeat(200))).length;

  expect(many.ofType('AWS::SecretsManager::RotationSchedule')).toHaveLength(200);
  expect(Object.keys(many.resources).length).toBeLessThan(480);
  expect(statSync(join(many.directory, 'Stack.template.json')).size).toBeLessThan(500_000);
  expect(Math.max(...Object.keys(many.resources).map((id) => id.length))).toBeLessThanOrEqual(255);
  for (const { Properties } of many.ofType('AWS::IAM::Policy'))
    expect(sizeOf(Properties.PolicyDocument)).toBeLessThan(10_240);
  expect(sizeOf(many.ofType('AWS::Lambda::Permission'))).toBeLessThan(20_480);
  expect(Math.max(...namesOfFunctions(many).map((name) => name.length))).toBeLessThanOrEqual(64);
  for (const type of [
    'IAM::Policy',
    'IAM::ManagedPolicy',
    'Lambda::Permission',
    'CloudWatch::Alarm',
    'CloudWatch::Dashboard',
  ]) {
    const propertiesIn = ({ ofType }) => ofType(`AWS::${type}`).map(({ Properties }) => Properties);
    expect(propertiesIn(many)).toEqual(propertiesIn(one));
  }
});

test('a secret is granted by its name, its ARN or its ARN without the suffix, and nothing wider', () => {
  const arn = 'arn:aws:secretsmanager:eu-west-1:210987654321:secret:';
  const headers = { A: { secret: `${arn}whole-AbCdEf` }, B: { secret: `${arn}partial` } };
  const [{ Properties }] = synthesize({ manifest: manifestWith({ headers, prune: true }) }).ofType(
    'AWS::IAM::Policy',
  );
  const reading = evaluate(Properties, () => '').PolicyDocument.Statement.find(({ Action }) =>
    Action.includes('GetSecretValue'),
  );
  expect(reading.Resource).toEqual([
    'arn:aws:secretsmanager:us-east-1:123456789012:secret:prod/apps/credential-??????',
    `${arn}whole-AbCdEf`,
    `${arn}partial-??????`,
  ]);
});

test('props replace the defaults', () => {
  const { ofType } = synthesize((stack) => ({
    manifest: oneToken,
    runEvery: Duration.minutes(5),
    waitForClusters: false,
    logRetention: RetentionDays.ONE_WEEK,
    removalPolicy: RemovalPolicy.DESTROY,
    alarmTopic: Topic.fromTopicArn(stack, 'Pager', 'arn:aws:sns:us-east-1:123456789012:pager'),
    dashboard: false,
    referencedKeys: [Key.fromKeyArn(stack, 'Key', 'arn:aws:kms:us-east-1:123456789012:key/other')],
  }));
  expect(ofType('AWS::Events::Rule')).toMatchObject([
    { Properties: { ScheduleExpression: 'rate(5 minutes)' } },
    { Properties: { ScheduleExpression: 'rate(5 minutes)' } },
  ]);
  expect(ofType('Custom::Trigger').filter(({ id }) => id.includes('SweepTokensRun'))).toMatchObject([
    { Properties: { InvocationType: 'Event' } },
  ]);
  expect(ofType('AWS::Logs::LogGroup')[0]).toMatchObject({
    DeletionPolicy: 'Delete',
    Properties: { RetentionInDays: 7 },
  });
  expect(ofType('AWS::SecretsManager::Secret')).toMatchObject([{ DeletionPolicy: 'Delete' }]);
  expect(ofType('AWS::CloudWatch::Alarm')[0].Properties.AlarmActions).toEqual([
    expect.stringContaining('pager'),
  ]);
  expect([...ofType('AWS::SNS::Topic'), ...ofType('AWS::CloudWatch::Dashboard')]).toEqual([]);
  for (const policy of ofType('AWS::IAM::Policy')) expect(JSON.stringify(policy)).toContain('key/other');
  expect(synthesize({ manifest: oneToken, alarms: false }).ofType('AWS::CloudWatch::Alarm')).toEqual([]);
});

test('two manifests share a stack, and each function carries its own', () => {
  const { ofType, directory } = synthesize(
    { manifest: oneToken },
    { extend: (_, stack) => new Steward(stack, 'Second', { manifest: { ...oneToken, name: 'second' } }) },
  );
  const rotators = ofType('AWS::Lambda::Function').filter(({ id }) => id.includes('RotateToken'));
  const carried = rotators.map(({ Properties: { Code } }) =>
    JSON.parse(
      readFileSync(join(directory, `asset.${Code.S3Key.replace('.zip', '')}`, 'manifest.json'), 'utf8'),
    ),
  );
  expect(carried.map(({ name }) => name)).toEqual(['prod', 'second']);
});

test('a rule that would be deployed too late, in a stack that follows, draws a warning', () => {
  const app = newApp();
  const [first, later] = [new Stack(app, 'First'), new Stack(app, 'Later')];
  const steward = new Steward(first, 'Steward', { manifest: oneToken, vpc: importedVpc(first) });
  const servers = new SecurityGroup(later, 'Servers', { vpc: importedVpc(later) });
  servers.connections.allowFrom(steward, Port.tcp(4646));
  expect(Annotations.fromStack(later).findWarning('*', Match.stringLikeRegexp('allowTo'))).toHaveLength(1);
});

test("the form that the warning names puts the rule in Steward's stack, ahead of its runs", () => {
  const app = newApp();
  const cluster = new Stack(app, 'Cluster');
  const vpc = new Vpc(cluster, 'Vpc');
  const servers = new SecurityGroup(cluster, 'Servers', { vpc });
  const { ofType, resources } = synthesize(
    { manifest: oneToken, vpc },
    { app, extend: (steward) => steward.connections.allowTo(servers, Port.tcp(4646)) },
  );
  const [rule] = ofType('AWS::EC2::SecurityGroupIngress');
  expect(ancestorsOf(resources, ofType('Custom::Trigger')[0].id)).toContain(rule.id);
});
