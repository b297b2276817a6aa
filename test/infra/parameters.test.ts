import { readFileSync } from 'node:fs';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { expect, onTestFinished, test } from 'vitest';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { SandboxStack } from './cloudformation.ts';
import { grantsIn } from './iam.ts';
import { ACCOUNT, evaluate, filesUnder, manifestWith, REGION, synthesize } from './synthesize.ts';

test("S1: a deployment reads parameters under their key, and follows a new value on that parameter's event", async () => {
  const [nomad, aws] = await Promise.all([startNomad(), startAws()]);
  onTestFinished(() => Promise.all([aws.stop(), nomad.stop()]).then(() => undefined));
  const KeyId = `arn:aws:kms:${REGION}:${ACCOUNT}:key/theirs`;
  const put = (Name: string, Value: string) =>
    aws.parameters.putParameter({ Name, Value, KeyId, Type: 'SecureString', Overwrite: true });
  put('/prod/credential', nomad.token);
  put('/shop/db', '{"user":"canary-shop","Port":5432}');
  put('region', 'canary-1');
  aws.secrets.createSecret({ Name: 'common/db', SecretString: '{"user":"all","host":"db"}' });

  const shop = {
    itemsFrom: [{ secret: 'common/db' }, { parameter: '/shop/db' }],
    items: {
      region: { parameter: 'region' },
      port: { parameter: '/shop/db', field: 'Port', encoding: 'base64' },
    },
  };
  const credential = { parameter: '/prod/credential' };
  const synthesized = synthesize(
    (scope) => ({
      manifest: manifestWith({ address: nomad.address, credential, variables: { shop } }),
      referencedKeys: [Key.fromKeyArn(scope, 'Key', KeyId)],
    }),
    { env: { region: REGION } },
  );
  const stack = new SandboxStack(aws, process.execPath);
  await stack.deploy(synthesized);
  const items = async () => ((await nomad.api('GET', '/v1/var/shop')) as any).Items;
  const others = { user: 'canary-shop', host: 'db', Port: '5432', port: btoa('5432') };
  expect(await items()).toEqual({ ...others, region: 'canary-1' });

  const { EventPattern, Targets } = stack
    .ofType('AWS::Events::Rule')
    .find(({ id }) => id.includes('ParameterChanged'))!.properties;
  expect(EventPattern).toEqual({
    source: ['aws.ssm'],
    'detail-type': ['Parameter Store Change'],
    detail: { name: ['/shop/db', '/region', 'region'], operation: ['Create', 'Update'] },
  });
  const target = [...stack.functions.values()].find(({ arn }) => arn === Targets[0].Arn)!;
  put('region', 'canary-2');
  const reply = await target.invoke(JSON.parse(Targets[0].Input));
  expect(await items()).toEqual({ ...others, region: 'canary-2' });

  const assets = filesUnder(synthesized.directory).map((path) => readFileSync(path, 'utf8'));
  expect(
    JSON.stringify([reply, aws.events, stack.everyFunction.map(({ logs }) => logs), assets]),
  ).not.toContain('canary');
}, 180_000);

test('only the sync may read a parameter of a variable, and gets an endpoint to do so', () => {
  const items = { a: { parameter: '/shop/a' }, ami: { parameter: '/aws/service/ami' } };
  const synthesized = synthesize((scope) => ({
    manifest: manifestWith({ variables: { shop: { items } } }),
    vpc: new Vpc(scope, 'Vpc'),
    vpcEndpoints: true,
  }));
  const grants = synthesized.ofType('AWS::IAM::Policy').flatMap(({ Properties }) =>
    grantsIn(evaluate(Properties.PolicyDocument, (id) => id))
      .filter(({ action }) => action.startsWith('ssm:'))
      .map(({ action, resource }) => `${/SyncAcl/.exec(Properties.PolicyName)} ${action} ${resource}`),
  );
  expect(grants.toSorted()).toEqual([
    `SyncAcl ssm:GetParameter arn:aws:ssm:${REGION}:${ACCOUNT}:parameter/shop/a`,
    `SyncAcl ssm:GetParameter arn:aws:ssm:${REGION}::parameter/aws/service/ami`,
  ]);
  expect(JSON.stringify(synthesized.ofType('AWS::EC2::VPCEndpoint'))).toContain('.ssm');
});
