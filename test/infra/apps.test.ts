import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { folderWith } from '../support/steward.ts';
import { ACCOUNT, evaluate, isValidated, MINIMAL, REGION } from './synthesize.ts';

/** Runs an app as the `cdk` command does, and gives a reader of the files that it wrote. */
async function runApp(script, context = {}) {
  const outdir = folderWith({});
  const env = {
    ...process.env,
    CDK_OUTDIR: outdir,
    CDK_CONTEXT_JSON: JSON.stringify(context),
    CDK_VALIDATION: String(isValidated(context)),
    CDK_DEFAULT_ACCOUNT: ACCOUNT,
    CDK_DEFAULT_REGION: REGION,
  };
  await promisify(execFile)(process.execPath, ['--import', 'tsx', script], { cwd: packagePath(), env });
  return (file) => JSON.parse(readFileSync(join(outdir, file), 'utf8'));
}

const propertiesOf = ({ Resources }, type) =>
  Object.values<any>(Resources)
    .filter(({ Type }) => Type === type)
    .map(({ Properties }) => Properties);

const vpcId = 'vpc-0123456789abcdef0';
const subnets = ['subnet-0000000000000000a', 'subnet-0000000000000000b'].map((subnetId, index) => ({
  subnetId,
  availabilityZone: `${REGION}${'ab'[index]}`,
  routeTableId: 'rtb-0123456789abcdef0',
}));
/** What the `cdk` command caches after looking the VPC up. */
const lookedUp = {
  [`vpc-provider:account=${ACCOUNT}:filter.vpc-id=${vpcId}:region=${REGION}:returnAsymmetricSubnets=true`]: {
    vpcId,
    availabilityZones: [],
    subnetGroups: ['Private', 'Isolated'].map((type, index) => ({
      name: type,
      type,
      subnets: [subnets[index]],
    })),
  },
};

test("the clone's app deploys the manifest that the context names, into the subnets that it names", async () => {
  const read = await runApp('infra/app.ts', {
    ...JSON.parse(readFileSync(packagePath('cdk.json'), 'utf8')).context,
    manifest: MINIMAL,
    vpcId,
    subnetIds: subnets[1].subnetId,
    securityGroupIds: 'sg-0000000000000000a, sg-0000000000000000b',
    alarmEmail: 'ops@example.com',
    waitForClusters: 'false',
    vpcEndpoints: 'events, sqs',
    'cli-telemetry': false,
    ...lookedUp,
  });
  const template = read('steward-prod.template.json');
  expect(propertiesOf(template, 'AWS::SecretsManager::Secret')).toMatchObject([{ Name: 'prod/apps/ci' }]);
  expect(propertiesOf(template, 'AWS::SNS::Subscription')).toMatchObject([{ Endpoint: 'ops@example.com' }]);
  expect(propertiesOf(template, 'AWS::EC2::VPCEndpoint')).toHaveLength(2);
  expect(propertiesOf(template, 'Custom::Trigger')).toContainEqual(
    expect.objectContaining({ InvocationType: 'Event' }),
  );
  expect(propertiesOf(template, 'AWS::Lambda::Function')[0].VpcConfig).toEqual({
    SubnetIds: [subnets[1].subnetId],
    SecurityGroupIds: ['sg-0000000000000000a', 'sg-0000000000000000b'],
  });
});

test("the clone's app refuses a subnet that the VPC lacks, once the VPC has been looked up", async () => {
  const context = { manifest: MINIMAL, vpcId, subnetIds: `${subnets[0].subnetId},subnet-000000000000000b` };
  expect((await runApp('infra/app.ts', context))('manifest.json').missing).toHaveLength(1);
  const { stderr } = await runApp('infra/app.ts', { ...context, ...lookedUp }).catch((error) => error);
  expect(stderr).toContain(`has no subnet subnet-000000000000000b. Did you mean "${subnets[1].subnetId}"?`);
});

test("the clone's app names a manifest that it cannot find, with no stack trace", async () => {
  const { code, stderr } = await runApp('infra/app.ts', { manifest: 'nowhere.yaml' }).catch((error) => error);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^.*nowhere\.yaml.*\n$/);
});

test("the clone's app refuses a context key that it does not know", async () => {
  const { stderr } = await runApp('infra/app.ts', { manifest: MINIMAL, vpcID: vpcId }).catch(
    (error) => error,
  );
  expect(stderr).toContain('"vpcID" is not a context value of this app. Did you mean "vpcId"?');
});

test('a key, Steward and a consumer in three stacks make no cycle, and the consumer can decrypt', async () => {
  const read = await runApp('examples/consumer/app.ts');
  const { artifacts } = read('manifest.json');
  const stacksBefore = (name) =>
    artifacts[name].dependencies.filter((id) => !id.endsWith('.assets')).toSorted();
  expect(['Keys', 'Steward', 'Deployer'].map(stacksBefore)).toEqual([[], ['Keys'], ['Keys', 'Steward']]);

  const [{ PolicyDocument }] = propertiesOf(read('Deployer.template.json'), 'AWS::IAM::Policy');
  expect(evaluate(PolicyDocument.Statement, () => '')).toMatchObject([
    { Action: expect.arrayContaining(['secretsmanager:GetSecretValue']) },
    {
      Action: 'kms:Decrypt',
      Resource: { 'Fn::ImportValue': expect.stringMatching(/^Keys:/) },
      Condition: { StringEquals: { 'kms:ViaService': `secretsmanager.${REGION}.amazonaws.com` } },
    },
  ]);

  const listener = read('Listener.template.json');
  const [{ EventPattern, Targets }] = propertiesOf(listener, 'AWS::Events::Rule');
  expect(EventPattern).toMatchObject({ source: ['nomad-steward'], 'detail-type': ['Token Rotated'] });
  expect(JSON.parse(evaluate(Targets[0].Input, (id) => id))).toMatchObject({
    action: 'updateService',
    parameters: { service: expect.stringMatching(/^Service/), forceNewDeployment: true },
  });
});
