import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Key } from 'aws-cdk-lib/aws-kms';
import { expect, onTestFinished, test } from 'vitest';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { startProxy } from '../support/proxy.ts';
import { folderWith } from '../support/steward.ts';
import { findTool } from '../support/tools.ts';
import { SandboxStack } from './cloudformation.ts';
import { ACCOUNT, evaluate, filesUnder, manifestWith, REGION, synthesize } from './synthesize.ts';

const PATH = 'nomad/jobs/shop';

/** A task that notes each password that it is started with. */
const jobWritingTo = (file: string) => ({
  ID: 'shop',
  TaskGroups: [
    {
      Name: 'shop',
      Tasks: [
        {
          Name: 'shop',
          Driver: 'raw_exec',
          Config: { command: '/bin/sh', args: ['-c', `echo "$PASSWORD" >> ${file}; exec sleep 600`] },
          Resources: { CPU: 20, MemoryMB: 32 },
          Templates: [
            {
              EmbeddedTmpl: `{{ with nomadVar "${PATH}" }}PASSWORD={{ .password }}:{{ .port }}{{ end }}`,
              DestPath: 'secrets/env',
              Envvars: true,
              Splay: 0,
              Wait: { Min: 0, Max: 0 },
            },
          ],
        },
      ],
    },
  ],
});

test("A4, S1: a job gets a secret's new password from its event alone, in one write", async () => {
  const [nomad, aws, node] = await Promise.all([startNomad({ clients: 1 }), startAws(), findTool('node24')]);
  const proxy = await startProxy(nomad.address);
  onTestFinished(() => Promise.all([aws.stop(), proxy.stop(), nomad.stop()]).then(() => undefined));
  const secretOf = (password: string) => JSON.stringify({ password, port: 5432 });
  aws.secrets.createSecret({ Name: 'prod/apps/credential', SecretString: nomad.token });
  aws.secrets.createSecret({ Name: 'rds!db-shop', SecretString: secretOf('canary-1') });

  const stack = new SandboxStack(aws, node);
  const variables = { [PATH]: { itemsFrom: { secret: 'rds!db-shop' } } };
  const synthesized = synthesize({ manifest: manifestWith({ address: proxy.address, variables }) });
  await stack.deploy(synthesized);
  const file = join(folderWith({ seen: '' }), 'seen');
  const expectSeen = (text: string) =>
    expect.poll(() => readFileSync(file, 'utf8'), { timeout: 90_000 }).toContain(text);
  await nomad.api('POST', '/v1/jobs', { Job: jobWritingTo(file) });
  await expectSeen('canary-1:5432');

  const { EventPattern, Targets } = stack
    .ofType('AWS::Events::Rule')
    .find(({ id }) => id.includes('SecretChanged'))!.properties;
  expect(EventPattern.detail).toEqual({ name: ['rds!db-shop'], labelUpdated: ['AWSCURRENT'] });
  const target = [...stack.functions.values()].find(({ arn }) => arn === Targets[0].Arn)!;
  const replies: unknown[] = [];
  async function change(password: string) {
    aws.secrets.putSecretValue({ SecretId: 'rds!db-shop', SecretString: secretOf(password) });
    replies.push(await target.invoke(JSON.parse(Targets[0].Input)));
  }

  proxy.reset();
  await change('canary-2');
  expect(proxy.calls.filter(({ method }) => method !== 'GET')).toHaveLength(1);
  await expectSeen('canary-2:5432');

  // Nomad answers the first write with a 409 that holds the items.
  let hasRaced = false;
  proxy.onCall = async ({ method }) => {
    if (method === 'GET' || hasRaced) return 'pass';
    hasRaced = true;
    await nomad.api('PUT', `/v1/var/${PATH}`, {
      Items: { password: 'canary-2', port: '5432', theirs: 'canary-3' },
    });
    return 'pass';
  };
  await change('canary-4');
  expect((await nomad.api('GET', `/v1/var/${PATH}`)) as any).toMatchObject({
    Items: { password: 'canary-4', theirs: 'canary-3' },
  });

  const assets = filesUnder(synthesized.directory).map((path) => readFileSync(path, 'utf8'));
  expect(aws.events.map(({ DetailType }) => DetailType)).toEqual(Array(3).fill('ACL Changed'));
  expect(
    JSON.stringify([replies, aws.events, stack.everyFunction.map(({ logs }) => logs), assets]),
  ).not.toContain('canary');
}, 180_000);

const withVariables = (count: number) => {
  const declared = Array.from({ length: count }, (_, index) => [
    `v${index}`,
    { itemsFrom: { secret: `apps/service-${index}/database` } },
  ]);
  return { manifest: manifestWith({ variables: Object.fromEntries(declared) }) };
};

test('500 variables with a secret each fit the limits of IAM, and more are refused with the way to split', () => {
  const policies = synthesize(withVariables(500)).ofType('AWS::IAM::ManagedPolicy');
  const documents = policies.map(({ Properties }) =>
    JSON.stringify(evaluate(Properties.PolicyDocument, (id) => id)),
  );
  expect(policies.length).toBeLessThanOrEqual(10);
  expect(Math.max(...documents.map(({ length }) => length))).toBeLessThanOrEqual(6144);
  expect(new Set(documents.join().match(/service-\d+/g)).size).toBe(500);
  expect(() => synthesize(withVariables(1000))).toThrow(/second manifest/);
});

test('a deployment reads a secret in another region, under a key of that region', async () => {
  const [nomad, aws] = await Promise.all([startNomad(), startAws()]);
  onTestFinished(() => Promise.all([aws.stop(), nomad.stop()]).then(() => undefined));
  const KmsKeyId = `arn:aws:kms:eu-west-1:${ACCOUNT}:key/theirs`;
  aws.secrets.createSecret({ Name: 'prod/apps/credential', SecretString: nomad.token });
  aws.secrets.createSecret({ Name: 'shop', SecretString: 'of this region' });
  const { ARN } = aws
    .secretsIn('eu-west-1')
    .createSecret({ Name: 'shop', SecretString: 'of Ireland', KmsKeyId });

  const variables = { [PATH]: { items: { there: { secret: ARN }, here: { secret: 'shop' } } } };
  const props = (scope) => ({
    manifest: manifestWith({ address: nomad.address, variables }),
    referencedKeys: [Key.fromKeyArn(scope, 'Key', KmsKeyId)],
  });
  await new SandboxStack(aws, process.execPath).deploy(synthesize(props, { env: { region: REGION } }));
  expect(await nomad.api('GET', `/v1/var/${PATH}`)).toMatchObject({
    Items: { there: 'of Ireland', here: 'of this region' },
  });
});
