import { appendFileSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { digest } from '../../lib/core/digest.ts';
import { manifestWith } from '../infra/synthesize.ts';
import { startMoto } from '../support/moto.ts';
import { paste } from '../support/shell.ts';
import { folderWith } from '../support/steward.ts';
import { OUT } from './output.ts';
import { PROVIDER, tofuOn } from './tofu.ts';

/** moto would start Docker for a function or a custom resource, so it is shown these alone. */
const SAFE_ON_MOTO = ['AWS::SNS::Topic'];

/** moto speaks plain HTTP, which the bucket's own policy denies. */
const WITHOUT_TLS = `resource "aws_s3_bucket_policy" "assets" {
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Deny", Principal = "*", Action = "s3:PutBucketAcl", Resource = aws_s3_bucket.assets[0].arn }]
  })
}
`;

// Each id, ARN, name and address is known only at apply, and some are sensitive, as from Parameter Store.
const ROOT = `${PROVIDER}
resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}
resource "aws_security_group" "servers" {
  vpc_id = aws_vpc.main.id
}
resource "terraform_data" "late" {
  input = { arn = "arn:aws:kms:us-east-1:123456789012:key/k", name = "late" }
}
locals {
  late = terraform_data.late.output
}
module "steward" {
  source = "./${OUT}"

  vpc                 = { id = sensitive(aws_vpc.main.id), subnet_ids = [local.late.name, "b"], route_table_ids = [local.late.name] }
  vpc_endpoints       = ["all"]
  addresses           = { apps = "https://\${local.late.name}.invalid:4646" }
  cluster_ingress     = { apps = { security_group_id = aws_security_group.servers.id, port = 4646 } }
  auto_scaling_groups = { workers = local.late.name, "big-disks" = "disks" }
  spot_interruptions  = true
  ec2_state_changes   = true
  existing_secrets    = ["apps/ci"]
  encryption_key      = { arn = sensitive(local.late.arn) }
  referenced_keys     = [{ arn = local.late.arn, region = "us-east-1" }, { arn = local.late.arn }]
  event_bus           = { arn = "arn:aws:events:us-east-1:123456789012:event-bus/\${local.late.name}" }
  alarm_emails        = ["ops@example.com"]
  dashboard           = false
  wait_for_clusters   = false
  run_every_minutes   = 5
  log_retention_days  = 30
}
output "steward" {
  value = module.steward
}
`;

const ROOT_WITH_OWN = `${PROVIDER}
resource "aws_s3_bucket" "own" {}
resource "aws_security_group" "own" {}
resource "aws_sns_topic" "own" {}
module "steward" {
  source = "./${OUT}"

  vpc               = { id = "vpc-1", subnet_ids = ["a"] }
  addresses         = { apps = "https://late.invalid:4646" }
  bucket            = aws_s3_bucket.own
  security_group    = aws_security_group.own
  alarm_topic       = aws_sns_topic.own
  alarms            = false
  ec2_state_changes = true
}
`;

test('OpenTofu applies the module on moto, refuses what is stale, and keeps the zips of a rollback', async () => {
  const moto = await startMoto();
  onTestFinished(moto.stop);
  const tofu = await tofuOn(moto);
  let cwd = join(
    folderWith({
      'first/main.tf': ROOT,
      'first/read.hcl': 'node { policy = "read" }\n',
      'first/steward.yaml': manifestWith({
        address: undefined,
        nodes: {},
        snapshots: {},
        policies: { read: { rules: { file: 'read.hcl' } } },
        tokens: { ci: { policies: ['read'] } },
      }),
    }),
    'first',
  );
  const shell = (command: string) => paste(command, { NOMAD_ADDR: 'http://127.0.0.1:1' }, cwd);
  /** Plans, which must fail for this reason, and does as the error says. */
  const mendPlan = async (reason: RegExp) => {
    const { status, output } = await tofu.attempt(cwd, 'plan', '-json');
    const errors = output.split('\n').filter((line) => line.includes('"@level":"error"'));
    const details = errors.map((line) => JSON.parse(line).diagnostic.detail);
    expect({ status, details }).toEqual({ status: 1, details: [expect.stringMatching(reason)] });
    await shell(details[0].split('Run:\n')[1]);
  };
  /** Runs OpenTofu on a template that is cut down, but differs wherever the whole one does. */
  const onCutDown = async <T>(work: () => Promise<T>, more = {}) => {
    const file = join(cwd, OUT, 'template.json');
    const whole = readFileSync(file, 'utf8');
    const template = JSON.parse(whole);
    const safe = Object.entries<any>(template.Resources).filter(([, { Type }]) =>
      SAFE_ON_MOTO.includes(Type),
    );
    const Resources = { ...Object.fromEntries(safe), ...more };
    // No secret exists, which must not matter to a plan or a destroy.
    const outputs = JSON.stringify(template.Outputs).replaceAll(/\{"Ref":"StewardTokens\w+"\}/g, '"ARN"');
    const cutDown = { ...template, Description: digest(whole), Resources, Outputs: JSON.parse(outputs) };
    writeFileSync(file, JSON.stringify(cutDown));
    return work().finally(() => writeFileSync(file, whole));
  };
  const askMoto = async (Action: string, more = {}) => {
    const headers = {
      authorization: 'AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/cloudformation/aws4_request',
    };
    const body = new URLSearchParams({ Action, StackName: 'steward-prod', Version: '2010-05-15', ...more });
    return (await fetch(moto.endpoint, { method: 'POST', headers, body })).text();
  };
  const localZips = () => readdirSync(join(cwd, OUT, 'assets')).toSorted();

  await shell('steward synth --ec2-state-changes');
  await tofu(cwd, 'init');
  await tofu(cwd, 'fmt', '-check', OUT);
  await tofu(cwd, 'validate');
  writeFileSync(join(cwd, OUT, 'moto_override.tf'), WITHOUT_TLS);
  await mendPlan(/other variables/);
  await onCutDown(() => tofu(cwd, 'apply', '-auto-approve'));

  const { value: outputs } = JSON.parse(await tofu(cwd, 'output', '-json')).steward;
  expect(outputs).toEqual({
    alarm_topic_arn: expect.stringMatching(/^arn:aws:sns:/),
    security_group_id: expect.stringMatching(/^sg-/),
    stack_name: 'steward-prod',
    token_secret_arns: { 'apps/ci': 'ARN' },
    token_secret_names: { 'apps/ci': 'prod/apps/ci' },
  });
  const pairs = (await askMoto('DescribeStacks')).matchAll(/(\w+)<\/ParameterKey><ParameterValue>([^<]*)/g);
  const parameters = Object.fromEntries([...pairs].map(([, key, value]) => [key, value]));
  expect(parameters).toMatchObject({
    AddressApps: 'https://late.invalid:4646',
    GroupBigDisks: 'disks',
    GroupWorkers: 'late',
    SecurityGroupId: outputs.security_group_id,
    SubnetIds: 'late,b',
  });
  const storedZips = async () => {
    const headers = { authorization: 'AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/s3/aws4_request' };
    const listing = await (await fetch(`${moto.endpoint}/${parameters.AssetBucket}`, { headers })).text();
    return listing.match(/(?<=<Key>steward-prod\/)\w+\.zip/g)?.toSorted();
  };
  const firstZips = localZips();
  expect(await storedZips()).toEqual(firstZips);

  // As in another checkout, on Windows.
  renameSync(cwd, (cwd = join(cwd, '../second')));
  writeFileSync(join(cwd, 'read.hcl'), 'node { policy = "read" }\r\n');
  await onCutDown(() => tofu(cwd, 'plan', '-detailed-exitcode'));

  appendFileSync(join(cwd, 'read.hcl'), 'agent { policy = "read" }\n');
  rmSync(join(cwd, OUT, 'assets', firstZips[0]));
  await mendPlan(/since `steward synth`: \S+second\/read.hcl, \S+\.zip\. /);
  expect(localZips()).not.toEqual(firstZips);
  const unknownImport = {
    Topic: { Type: 'AWS::SNS::Topic', Properties: { TopicName: { 'Fn::ImportValue': 'x' } } },
  };
  const failed = await onCutDown(() => tofu.attempt(cwd, 'apply', '-auto-approve'), unknownImport);
  expect(failed.output).toContain('updating CloudFormation Stack');
  expect(await storedZips()).toEqual([...new Set([...firstZips, ...localZips()])].toSorted());

  const update = await onCutDown(() => tofu(cwd, 'apply', '-auto-approve'));
  expect(update).toContain('aws_cloudformation_stack.this will be updated in-place');
  expect(update).not.toContain('alarm_email["ops@example.com"] must be replaced');
  expect(await askMoto('GetTemplate')).toContain(
    digest(readFileSync(join(cwd, OUT, 'template.json'), 'utf8')),
  );
  expect(await storedZips()).toEqual(localZips());

  // What a rollback leaves: Terraform's state names the new template, and the stack has its old parameters.
  const restored = Object.entries(parameters).flatMap(([key, value], index) => [
    [`Parameters.member.${index + 1}.ParameterKey`, key],
    [`Parameters.member.${index + 1}.ParameterValue`, value],
  ]);
  await askMoto('UpdateStack', { UsePreviousTemplate: 'true', ...Object.fromEntries(restored) });
  expect(await onCutDown(() => tofu(cwd, 'plan'))).toContain('0 to add, 1 to change, 0 to destroy');

  // A stale output must not stand in the way of this.
  appendFileSync(join(cwd, 'read.hcl'), '\n');
  await onCutDown(() => tofu(cwd, 'destroy', '-auto-approve'));
  expect(await askMoto('DescribeStacks')).toContain('does not exist');

  writeFileSync(join(cwd, 'main.tf'), ROOT_WITH_OWN);
  await shell('steward synth --vpc --alarm-topic --no-alarms --ec2-state-changes');
  const planned = (await tofu(cwd, 'plan')).match(/(?<=# module.steward.)\w+(?=\S+ will be created)/g);
  expect(new Set(planned)).toEqual(new Set(['aws_cloudformation_stack', 'aws_s3_object', 'terraform_data']));

  renameSync(join(cwd, 'steward.yaml'), join(cwd, 'moved.yaml'));
  expect((await tofu.attempt(cwd, 'plan')).output).toContain('The manifest is not at');
}, 600_000);
