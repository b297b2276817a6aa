import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { SandboxStack } from '../infra/cloudformation.ts';
import { startMoto } from '../support/moto.ts';
import { folderWith } from '../support/steward.ts';
import { findTool } from '../support/tools.ts';
import { cliInCopyOf, unzipped } from './output.ts';
import { PROVIDER, tofuOn } from './tofu.ts';

const VARIABLES = {
  vpc_id: 'vpc-1',
  subnet_ids: ['subnet-1'],
  ami_id: 'ami-1',
  alarm_email: 'ops@example.com',
};
const OUTPUTS = `
output "made" {
  sensitive = true
  value = {
    configs = [for role, count in local.agents : templatefile("nomad.hcl.tftpl", { role = role, servers = count })]
    secrets = { for kind, version in aws_secretsmanager_secret_version.tls : aws_secretsmanager_secret.tls[kind].name => version.secret_string }
  }
}
`;

/** Plans the whole root, and applies only its certificates: moto must never see the stack's functions. */
async function planRecipe(cwd: string): Promise<{ configs: string[]; secrets: Record<string, string> }> {
  const moto = await startMoto();
  onTestFinished(moto.stop);
  const tofu = await tofuOn(moto);
  await tofu(cwd, 'fmt', '-check', '-diff');
  writeFileSync(join(cwd, 'test.tf'), PROVIDER + OUTPUTS);
  writeFileSync(join(cwd, 'terraform.tfvars.json'), JSON.stringify(VARIABLES));
  await tofu(cwd, 'init');
  expect(await tofu(cwd, 'plan')).toContain('module.steward.aws_cloudformation_stack.this will be created');
  await tofu(cwd, 'apply', '-auto-approve', '-target', 'aws_secretsmanager_secret_version.tls');
  return JSON.parse(await tofu(cwd, 'output', '-json', 'made'));
}

test("the recipe plans, and its zips bootstrap a Nomad that has the recipe's certificates", async () => {
  const steward = cliInCopyOf('new-cluster');
  const [, flags] = /steward synth (.*)/.exec(readFileSync(join(steward.cwd, 'main.tf'), 'utf8'))!;
  await steward.synth(...flags.split(' '));
  const { configs, secrets } = await planRecipe(steward.cwd);

  const [server, cli] = ['server', 'cli'].map((kind) => JSON.parse(secrets[`prod/nomad-tls/${kind}`]));
  const pems = { ...server, clientCert: cli.cert, clientKey: cli.key };
  const folder = folderWith(pems);
  expect(configs).toHaveLength(2);
  for (const config of configs) {
    const file = join(folder, 'nomad.hcl');
    writeFileSync(file, config.replaceAll(/\/etc\/nomad.d\/(\w+).pem/g, `${folder}/$1`));
    await promisify(execFile)(await findProgram('nomad'), ['config', 'validate', file], {
      env: cleanEnvironment(),
    });
  }

  const tls: any = Object.fromEntries(Object.keys(pems).map((name) => [name, join(folder, name)]));
  const nomad = await startNomad({ tls, bootstrap: false });
  onTestFinished(nomad.stop);
  const aws = await startAws();
  onTestFinished(aws.stop);
  for (const [Name, SecretString] of Object.entries(secrets))
    aws.secrets.createSecret({ Name, SecretString });
  const parameters = { AddressApps: nomad.address, GroupClients: 'clients' };
  const stack = new SandboxStack(aws, await findTool('node24'), { parameters });
  await stack.deploy(unzipped(steward.cwd));

  const storedIn = (SecretId) => JSON.parse(aws.secrets.getSecretValue({ SecretId }).SecretString!);
  const [ci, credential] = ['prod/apps/ci', 'prod/apps/credential'].map(storedIn);
  expect(await nomad.api('GET', '/v1/acl/token/self', undefined, ci.secret_id)).toMatchObject({
    Policies: ['deploy'],
  });
  const tokens = await nomad.api('GET', '/v1/acl/tokens', undefined, credential.secret_id);
  expect(tokens.filter(({ Type }) => Type === 'management')).toMatchObject([
    { AccessorID: credential.accessor_id },
  ]);

  // As `terraform destroy` does.
  await stack.deploy({ resources: {}, directory: '' });
  expect(['prod/apps/ci', 'prod/apps/credential'].map(storedIn)).toEqual([ci, credential]);
}, 600_000);
