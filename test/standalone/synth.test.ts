import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Duration } from 'aws-cdk-lib/core';
import { expect, test } from 'vitest';
import { writeOutput } from '../../infra/standalone-folder.ts';
import { synthesizeStandalone } from '../../infra/standalone.ts';
import { ACCOUNT, evaluate, FULL, manifestWith, REGION, synthesize } from '../infra/synthesize.ts';
import { folderWith } from '../support/steward.ts';
import { cliInCopyOf, contentsOf, OUT, unzipped } from './output.ts';

const arn = (service, resource, region = REGION) => `arn:aws:${service}:${region}:${ACCOUNT}:${resource}`;
const GIVEN = {
  AssetBucket: 'assets',
  VpcId: 'vpc-1',
  SubnetIds: 'subnet-a,subnet-b',
  RouteTableIds: 'rtb-a,rtb-b',
  SecurityGroupId: 'sg-1',
  GroupWorkers: 'workers-2026',
  EncryptionKeyArn: arn('kms', 'key/tokens'),
  ReferencedKey1Arn: arn('kms', 'key/replica', 'eu-west-1'),
  EventBusArn: arn('events', 'event-bus/platform'),
  AlarmTopicArn: arn('sns', 'alarms'),
};

/** With parameters put in, and without what only says where they and the zips come from. */
function comparable(resources) {
  const text = JSON.stringify(evaluate(resources, (id, attribute) => GIVEN[id] ?? `${id}.${attribute}`))
    .replaceAll(/"S3Bucket":"[^"]+","S3Key":"(steward-prod\/)?/g, '"S3Key":"')
    // A version's id holds a hash of its function's properties, before they are put in.
    .replaceAll(/(CurrentVersion)\w+/g, '$1');
  return JSON.parse(text);
}

const written = (file, options = {}) => {
  const cwd = folderWith({});
  const output = synthesizeStandalone(file, join(cwd, OUT), options);
  writeOutput(join(cwd, OUT), output);
  return { ...output, ...unzipped(cwd) };
};

test('the full example gives the resources and the code that the construct does', () => {
  const standalone = written(FULL, {
    vpc: true,
    vpcEndpoints: ['all'],
    autoScalingGroups: ['workers'],
    encryptionKey: true,
    referencedKeys: ['eu-west-1'],
    existingSecrets: ['apps/ci'],
    eventBus: true,
    alarmTopic: true,
    runEvery: 5,
    logRetention: 30,
  });
  const construct = synthesize(
    (stack) => ({
      manifest: FULL,
      vpc: Vpc.fromVpcAttributes(stack, 'Vpc', {
        vpcId: GIVEN.VpcId,
        availabilityZones: ['a', 'b'],
        privateSubnetIds: GIVEN.SubnetIds.split(','),
        privateSubnetRouteTableIds: GIVEN.RouteTableIds.split(','),
      }),
      securityGroups: [SecurityGroup.fromSecurityGroupId(stack, 'Functions', GIVEN.SecurityGroupId)],
      vpcEndpoints: true,
      autoScalingGroupNames: [GIVEN.GroupWorkers],
      encryptionKey: Key.fromKeyArn(stack, 'Key', GIVEN.EncryptionKeyArn),
      referencedKeys: [Key.fromKeyArn(stack, 'Replica', GIVEN.ReferencedKey1Arn)],
      existingSecrets: ['apps/ci'],
      eventBus: EventBus.fromEventBusArn(stack, 'Bus', GIVEN.EventBusArn),
      alarmTopic: Topic.fromTopicArn(stack, 'Topic', GIVEN.AlarmTopicArn),
      runEvery: Duration.minutes(5),
      logRetention: 30,
    }),
    { name: 'steward-prod' },
  );

  expect(comparable(standalone.resources)).toEqual(comparable(construct.resources));
  expect(standalone.warnings).toEqual([]);
  for (const { Properties } of construct.ofType('AWS::Lambda::Function')) {
    const hash = Properties.Code.S3Key.replace('.zip', '');
    expect(contentsOf(join(standalone.directory, 'asset.steward-prod', hash))).toEqual(
      contentsOf(join(construct.directory, `asset.${hash}`)),
    );
  }
});

test('another folder, time and time zone give the same bytes', async () => {
  const [here, there] = ['Pacific/Kiritimati', 'America/Adak'].map((TZ) => cliInCopyOf('minimal', { TZ }));
  await here.synth('--vpc', '--vpc-endpoints', 'events,ssm');
  await there.synth(
    '--vpc-endpoints',
    'ssm',
    '--vpc-endpoints',
    'events',
    '--vpc',
    '--out',
    join(there.cwd, OUT),
  );
  expect(contentsOf(join(there.cwd, OUT))).toEqual(contentsOf(join(here.cwd, OUT)));
});

test('the record names every file that the manifest reads, by its path from the output', () => {
  const cwd = folderWith({
    'prod/steward.yaml': { extends: '../base.yaml' },
    'base.yaml': manifestWith({
      policies: { read: { rules: { file: 'read.hcl' } } },
      volumes: { cache: { from: 'cache.hcl' } },
    }),
    'read.hcl': 'node { policy = "read" }',
    'cache.hcl': 'plugin_id = "mkdir"',
  });
  const { facts }: any = synthesizeStandalone(join(cwd, 'prod/steward.yaml'), join(cwd, 'prod', OUT), {});
  expect(Object.keys(facts.sources).toSorted()).toEqual([
    '../../base.yaml',
    '../../cache.hcl',
    '../../read.hcl',
    '../steward.yaml',
  ]);
});

test('a group keeps its hook when another one leaves', () => {
  const file = join(folderWith({ 'steward.yaml': manifestWith({ nodes: {} }) }), 'steward.yaml');
  const hooksOf = (autoScalingGroups) =>
    Object.entries<any>(written(file, { autoScalingGroups }).resources)
      .filter(([, { Type }]) => Type === 'AWS::AutoScaling::LifecycleHook')
      .map(([id, { Properties }]) => [id, Properties]);
  expect(hooksOf(['b'])).toEqual(hooksOf(['a', 'b']).slice(1));
});

test.each([
  [{ nodes: {} }, {}, 'Give it --auto-scaling-groups'],
  [{}, { vpcEndpoints: ['all'] }, '--vpc-endpoints needs --vpc'],
  [{}, { autoScalingGroups: ['a-b', 'a_b'] }, 'parameter GroupAB'],
  [{}, { logRetention: 8 }, '--log-retention must be one of: 1, 3, 5, 7, 14'],
  [{ address: 'http://127.0.0.1:1' }, {}, 'in the clear'],
])('%j with %j is refused', (keys, options, message) => {
  const cwd = folderWith({ 'steward.yaml': manifestWith(keys) });
  expect(() => synthesizeStandalone(join(cwd, 'steward.yaml'), cwd, options)).toThrow(message);
});

test('line ends that git has changed give the same bytes', () => {
  const [unix, windows] = ['\n', '\r\n'].map((end) => {
    const cwd = folderWith({
      'steward.yaml': `${JSON.stringify(manifestWith({ policies: { read: { rules: { file: 'read.hcl' } } } }))}${end}`,
      'read.hcl': `node {${end}  policy = "read"${end}}${end}`,
    });
    writeOutput(join(cwd, OUT), synthesizeStandalone(join(cwd, 'steward.yaml'), join(cwd, OUT), {}));
    return contentsOf(join(cwd, OUT));
  });
  expect(windows).toEqual(unix);
});

test('git takes the whole output, in a repository that ignores zips and JSON', async () => {
  const steward = cliInCopyOf('minimal');
  await steward.synth();
  writeFileSync(join(steward.cwd, '.gitignore'), '*.zip\n*.json\n');
  const git = (...args) => execFileSync('git', args, { cwd: steward.cwd, encoding: 'utf8' });
  git('init', '--quiet');
  expect(git('ls-files', '--others', '--ignored', '--exclude-standard', OUT)).toBe('');
});

test("200 tokens fit CloudFormation's quotas, and the outputs give each one's secret", () => {
  const tokens = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`t${n}`, { type: 'management' }]));
  const file = join(folderWith({ 'steward.yaml': manifestWith({ tokens }) }), 'steward.yaml');
  const text = written(file, { vpc: true, existingSecrets: ['apps/t7'] }).files.get('template.json')!;
  const { Outputs, Resources } = JSON.parse(text.toString());
  expect(text.length).toBeLessThan(1_000_000);
  expect(Object.keys(Outputs).length).toBeLessThanOrEqual(200);

  const { AlarmTopic: _, ...pages } = evaluate(Outputs, (id) => {
    const { Name, SecretName } = Resources[id].Properties ?? {};
    return Name ?? SecretName;
  });
  expect(Object.assign({}, ...Object.values<any>(pages).map(({ Value }) => JSON.parse(Value)))).toEqual(
    Object.fromEntries(Object.keys(tokens).map((name) => [`apps/${name}`, `prod/apps/${name}`])),
  );
});

const outputOf = (files, stack = 'steward-prod') => ({
  stack,
  facts: {},
  files: new Map(Object.entries<string>(files).map(([name, text]) => [name, Buffer.from(text)])),
});

test("a later run replaces an earlier one's files, and leaves the others", () => {
  const out = folderWith({});
  writeOutput(out, outputOf({ 'main.tf': 'old', 'assets/old.zip': 'old' }));
  writeFileSync(join(out, 'assets/mine.zip'), 'mine');
  writeOutput(out, outputOf({ 'main.tf': 'new' }));
  expect(Object.keys(contentsOf(out)).toSorted()).toEqual(['assets/mine.zip', 'main.tf', 'synth.json']);
  expect(readFileSync(join(out, 'main.tf'), 'utf8')).toBe('new');
});

test.each([
  ['an edit', (out) => appendFileSync(join(out, 'main.tf'), '# mine')],
  ['an edit of a file that would go', (out) => appendFileSync(join(out, 'old.tf'), '# mine')],
  ['a file with a new name of ours', (out) => writeFileSync(join(out, 'new.tf'), 'mine')],
  ['a link', (out) => symlinkSync('elsewhere', join(out, 'new.tf'))],
  ["someone else's synth.json", (out) => writeFileSync(join(out, 'synth.json'), '{}')],
  [
    "another manifest's stack",
    (out) => {
      rmSync(out, { recursive: true });
      writeOutput(out, outputOf({ 'main.tf': 'old' }, 'steward-staging'));
    },
  ],
])('%s is never lost', (_title, meddle) => {
  const out = folderWith({});
  writeOutput(out, outputOf({ 'main.tf': 'old', 'old.tf': 'old' }));
  meddle(out);
  const before = contentsOf(out);
  expect(() => writeOutput(out, outputOf({ 'main.tf': 'new', 'new.tf': 'new' }))).toThrow(
    'nothing was written',
  );
  expect(contentsOf(out)).toEqual(before);
});

test("a folder of someone else's is refused", () => {
  const root = folderWith({ 'network.tf': 'mine' });
  expect(() => writeOutput(root, outputOf({ 'main.tf': 'new' }))).toThrow('did not write');
  expect(existsSync(join(root, 'main.tf'))).toBe(false);
});
