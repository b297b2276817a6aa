import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { expect, onTestFinished, test } from 'vitest';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { findTool } from '../support/tools.ts';
import { SandboxStack } from './cloudformation.ts';
import { permits } from './iam.ts';
import { ACCOUNT, REGION, synthesize } from './synthesize.ts';

const KEY = `arn:aws:kms:${REGION}:${ACCOUNT}:key/theirs`;
const REPLICA = {
  Region: 'eu-west-1',
  KmsKeyId: `arn:aws:kms:eu-west-1:${ACCOUNT}:key/replicas`,
  Status: 'InSync',
} as const;
const NO_TOKEN = '00000000-0000-0000-0000-000000000000';
const PARAMETERS = [
  { Name: '/theirs/standard', Tier: 'Standard' },
  { Name: 'advanced', Tier: 'Advanced' },
] as const;
const DELIVER = [
  { secretsManager: { name: 'theirs/bare' } },
  { secretsManager: { name: 'theirs/shared', field: 'token' } },
  ...PARAMETERS.map(({ Name }) => ({ ssmParameter: { name: Name } })),
];

const REPLICATED = ['prod/mesh/web', 'theirs/bare'];

const manifestWith = (deliver, address = 'https://consul.internal') => ({
  name: 'prod',
  clusters: {
    mesh: {
      type: 'consul',
      address,
      credential: { secret: 'root' },
      tokens: { web: { serviceIdentities: [{ serviceName: 'web' }], deliver } },
    },
  },
});

test('run from its template, each function delivers to secrets, their replicas and parameters, with no spare grant', async () => {
  const [consul, aws, node] = await Promise.all([startConsul(), startAws(), findTool('node24')]);
  onTestFinished(consul.stop);
  onTestFinished(aws.stop);
  const { secrets, parameters } = aws;
  secrets.createSecret({ Name: 'root', SecretString: consul.token, KmsKeyId: KEY });
  for (const Name of ['theirs/bare', 'theirs/shared']) secrets.createSecret({ Name, KmsKeyId: KEY });
  function putPlaceholders() {
    secrets.putSecretValue({ SecretId: 'theirs/bare', SecretString: NO_TOKEN });
    secrets.putSecretValue({ SecretId: 'theirs/shared', SecretString: `{"token":"${NO_TOKEN}","other":1}` });
    for (const one of PARAMETERS)
      parameters.putParameter({
        ...one,
        Value: NO_TOKEN,
        Type: 'SecureString',
        KeyId: KEY,
        Overwrite: true,
      });
  }
  function expectDelivered() {
    const valueOf = (SecretId) => secrets.getSecretValue({ SecretId }).SecretString;
    const token = JSON.parse(valueOf('prod/mesh/web')).secret_id;
    expect([valueOf('theirs/bare'), valueOf('theirs/shared')]).toEqual([
      token,
      `{"token":"${token}","other":1}`,
    ]);
    for (const name of REPLICATED)
      expect(secrets.replicasOf(name).readReplica(REPLICA.Region).SecretString).toContain(token);
    for (const one of PARAMETERS) {
      const { Parameter } = parameters.getParameter({ Name: one.Name, WithDecryption: true });
      expect(Parameter).toMatchObject({ ...one, Value: token, KeyId: KEY });
    }
  }

  const stack = new SandboxStack(aws, node);
  const templateWith = (deliver, replicaKeys: string[] = []) =>
    synthesize(
      (scope) => ({
        manifest: manifestWith(deliver, consul.address),
        referencedKeys: [KEY, ...replicaKeys].map((arn, index) => Key.fromKeyArn(scope, `Key${index}`, arn)),
      }),
      { env: { region: REGION } },
    );
  const roles = () => stack.ofType('AWS::IAM::Role').map(({ id }) => id);
  const grants = () => roles().flatMap((role) => stack.grantsOf(role).map((grant) => ({ role, ...grant })));
  const plain = templateWith([]);
  await stack.deploy(plain);
  const without = new Set(grants().map((grant) => JSON.stringify(grant)));

  putPlaceholders();
  for (const name of REPLICATED) secrets.replicasOf(name).setReplica(REPLICA);
  await stack.deploy(templateWith(DELIVER, [REPLICA.KmsKeyId]), plain);
  // New places call for a new token, which its rotation delivers just after the sweep has seen it published.
  await secrets.idle();
  expectDelivered();
  secrets.rotateSecret({ SecretId: 'prod/mesh/web' });
  await secrets.idle();
  expectDelivered();

  const added = grants().filter(
    (grant) => !without.has(JSON.stringify(grant)) && !grant.role.includes('Provider'),
  );
  const isNeeded = (grant) =>
    stack.requests.some((request) => {
      const allowing = grants().filter((one) => one.role === request.role && permits(one, request));
      return allowing.length === 1 && JSON.stringify(allowing[0]) === JSON.stringify(grant);
    });
  expect(stack.requests.filter(({ allowed }) => !allowed)).toEqual([]);
  expect(added.filter((grant) => !isNeeded(grant))).toEqual([]);
  expect(added.filter(({ resource }) => resource.includes('*'))).toEqual([]);
  // Three actions on four places, three of the key through SSM and two of the replicas' key, for both functions.
  expect(added).toHaveLength(2 * (3 * 4 + 3 + 2));
});

test('vpcEndpoints covers Parameter Store, for a manifest that delivers there', () => {
  const servicesWith = (deliver) =>
    JSON.stringify(
      synthesize((scope) => ({
        manifest: manifestWith(deliver),
        vpc: new Vpc(scope, 'Vpc'),
        vpcEndpoints: true,
      }))
        .ofType('AWS::EC2::VPCEndpoint')
        .map(({ Properties }) => Properties.ServiceName),
    );
  expect(servicesWith(DELIVER)).toContain('.ssm"');
  expect(servicesWith(DELIVER.slice(0, 2))).not.toContain('.ssm"');
});
