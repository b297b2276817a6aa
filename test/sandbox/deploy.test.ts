import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { AutoScalingClient, TerminateInstanceInAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { packagePath } from '../../lib/core/package-root.ts';
import { agentApi } from '../../sandbox/agents/agent-api.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { cliIn } from '../support/steward.ts';

const PATIENTLY = { timeout: 100_000, interval: 200 };

/** Plays all that is real: the clusters, the identity provider, and the account of the user's shell. */
let connections = 0;
const production = createServer((_, response) => response.writeHead(400).end());
production.on('connection', () => connections++);

const folder = scratchFolder('examples');
const file = join(folder.path, 'full/steward.yaml');
let real, shell, child, account;
let stderr = '';

const run = async (...command) =>
  (await promisify(execFile)(account.run, command, { env: shell, cwd: join(folder.path, 'full') })).stdout;
const nomad = (path): Promise<any> =>
  agentApi(account.variables.NOMAD_ADDR)('GET', `/v1/${path}`, undefined, account.variables.NOMAD_TOKEN);
const standIn = () => ({ endpoint: account.variables.AWS_ENDPOINT_URL });
const expectEvent = (pattern: RegExp) => vi.waitFor(() => expect(stderr).toMatch(pattern), PATIENTLY);

beforeAll(async () => {
  real = await listenOnLoopback(production);
  cpSync(packagePath('examples'), folder.path, { recursive: true });
  const manifest = parse(readFileSync(file, 'utf8'));
  const { apps, mesh } = manifest.clusters;
  apps.address = mesh.address = apps.authMethods.sso.config.oidcDiscoveryUrl = real;
  apps.nodes = {};
  apps.access = { oncall: { awsRoles: ['arn:aws:iam::111122223333:role/OnCall'], policies: ['kept'] } };
  apps.nodeCredential = { secret: 'made/by/hand' };
  apps.policies.kept = { rules: { secret: 'policies/kept' } };
  apps.volumes.tenant.parameters = {};
  apps.variables = {
    shop: {
      itemsFrom: { secret: 'rds/shop' },
      items: {
        key: { secret: 'arn:aws:secretsmanager:eu-west-1:111122223333:secret:shop/api-AbCdEf' },
        region: { parameter: '/shop/region' },
      },
    },
  };
  apps.tokens.ci.deliver = [
    { secretsManager: { name: 'terraform/all', field: 'nomad' } },
    { ssmParameter: { name: '/nomad/ci' } },
  ];
  writeFileSync(file, stringify(manifest));

  const profile = join(folder.path, 'aws-config');
  writeFileSync(profile, `[default]\nservices = all\n[services all]\nlambda =\n  endpoint_url = ${real}\n`);
  const endpoints = ['', '_LAMBDA', '_SECRETS_MANAGER', '_SSM'].map((one) => `AWS_ENDPOINT_URL${one}`);
  shell = {
    ...cleanEnvironment(),
    ...Object.fromEntries([...endpoints, 'NOMAD_ADDR', 'CONSUL_HTTP_ADDR'].map((name) => [name, real])),
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_CONFIG_FILE: profile,
    NOMAD_REGION: 'europe',
    CONSUL_HTTP_SSL: 'true',
  };
  const command = [packagePath('dist/cli/steward.js'), '--json', '--file', file, 'sandbox', '--deploy'];
  child = spawn(process.execPath, command, { env: shell });
  let stdout = '';
  child.stdout.on('data', (chunk) => (stdout += chunk));
  child.stderr.on('data', (chunk) => (stderr += chunk));
  account = await vi.waitFor(() => JSON.parse(stdout), { timeout: 170_000 });
});

afterAll(() => {
  child?.kill();
  production.close().closeAllConnections();
  folder.remove();
});

test('it deploys every function, and leaves nothing to do', async () => {
  expect(account.failures).toEqual([]);
  expect(account.functions).toHaveLength(6);
  expect(account.warnings).toContainEqual(expect.stringContaining('CSI volumes are left out'));
  expect(account.madeUpSecrets.toSorted()).toEqual([
    'sandbox-idp/nomad',
    'sandbox-pipelines/public-key',
    'sandbox-policies/kept',
    'sandbox-rds/shop',
    'sandbox-shop/api',
  ]);
  expect(await run('steward', 'plan', '--remote', '--detailed-exitcode')).toContain('No changes');
  expect(await run('steward', 'status', '--remote')).toMatch(/mesh\/web +healthy/);
  expect(await run('steward', 'exec', 'apps/ci', '--', 'nomad', 'acl', 'token', 'self')).toContain(
    '[deploy]',
  );
  expect(readFileSync(join(account.logs, 'steward-sandbox-prod-rotate-token.log'), 'utf8')).toContain(
    'Token Rotated',
  );
});

test("--name takes the manifest's place, unless it belongs to the command of `exec`", async () => {
  expect(await run('steward', 'status', '--remote', '--name', 'sandbox-prod')).toMatch(/mesh\/web +healthy/);
  expect(await run('steward', 'exec', 'apps/ci', '--', 'echo', '--name')).toBe('--name\n');
});

test('login is served, whichever roles the entry names', async () => {
  const self = await run('steward', 'login', 'apps/oncall', '--', 'nomad', 'acl', 'token', 'self');
  expect(self).toMatch(/oncall 123456789012\/sandbox\/you[^]*\[kept]/);
});

test('a rotation by the function reaches the places that the token is delivered to', async () => {
  const secrets = new SecretsManager(standIn());
  const read = async (SecretId) => JSON.parse((await secrets.getSecretValue({ SecretId })).SecretString!);
  const before = await read('sandbox-prod/apps/ci');
  await run('steward', 'rotate', 'apps/ci', '--remote');
  const after = await read('sandbox-prod/apps/ci');
  expect(after.secret_id).not.toBe(before.secret_id);
  expect(await read('sandbox-terraform/all')).toEqual({ nomad: after.secret_id });
});

test('no secret has its real name, so a command that is pasted into another terminal changes nothing there', async () => {
  const { SecretList } = await new SecretsManager(standIn()).listSecrets({});
  expect(SecretList!.length).toBeGreaterThan(10);
  expect(SecretList!.filter(({ Name }) => !/^(steward-)?sandbox/.test(Name!))).toEqual([]);
  expect(readFileSync(account.manifest, 'utf8')).toContain('name: /sandbox-nomad/ci');
  expect(readFileSync(account.manifest, 'utf8')).toContain('parameter: /sandbox-shop/region');
});

test('a secret that is supplied starts a sync, by its rule', async () => {
  await new SecretsManager(standIn()).putSecretValue({
    SecretId: 'sandbox-shop/api',
    SecretString: 'supplied',
  });
  await vi.waitFor(async () => expect((await nomad('var/shop')).Items.key).toBe('supplied'), PATIENTLY);
});

test('a request goes through the queue, and a host path is inside the sandbox', async () => {
  const Detail = JSON.stringify({ steward: 'sandbox-prod', cluster: 'apps', volume: 'tenant', id: 'acme' });
  const Entries = [{ Source: 'example.signup', DetailType: 'Volume Requested', Detail }];
  await new EventBridgeClient(standIn()).send(new PutEventsCommand({ Entries }));
  await expectEvent(/Volume Ready .*acme/);
  const [{ ID }] = await nomad('volumes?type=host&namespace=payments');
  expect((await nomad(`volume/host/${ID}?namespace=payments`)).HostPath).toBe(
    join(account.run, '../volumes/apps/mnt/postgres'),
  );
});

test('a form is understood with the charset that the aws command adds', async () => {
  const reply = await fetch(account.variables.AWS_ENDPOINT_URL, {
    method: 'POST',
    headers: { 'content-type': 'application/x-www-form-urlencoded; charset=utf-8' },
    body: 'Action=DescribeAutoScalingInstances&InstanceIds.member.1=i-apps-1',
  });
  expect(await reply.text()).toContain('<DescribeAutoScalingInstancesResult>');
});

test('an instance that is terminated is drained', async () => {
  const termination = { InstanceId: account.instances[0], ShouldDecrementDesiredCapacity: true };
  await new AutoScalingClient(standIn()).send(new TerminateInstanceInAutoScalingGroupCommand(termination));
  await expectEvent(/Node Draining .*i-apps-1/);
});

test("nothing reaches the manifest's addresses or the shell's account, even the real manifest by mistake", async () => {
  await expect(run('nomad', 'login', '-method=sso', '-oidc-callback-addr=127.0.0.1:0')).rejects.toThrow(
    '127.0.0.1:1/',
  );
  const mistake = await cliIn({}, account.variables)('--file', file, 'plan', '--cluster', 'mesh');
  expect(mistake.stderr).toContain('prod/mesh/credential does not exist');
  expect(readFileSync(account.manifest, 'utf8')).not.toContain(real);
  expect(connections).toBe(0);
});

test('Ctrl-C leaves nothing, so a command from before runs nowhere', async () => {
  child.kill('SIGINT');
  await once(child, 'exit');
  expect(existsSync(account.run)).toBe(false);
  // An agent that is still dying resets its connections first.
  await vi.waitFor(() => expect(nomad('status/leader')).rejects.toThrow(/ECONNREFUSED/), 10_000);
});

test('a secret that is not in Secrets Manager is refused, as by a deployment', async () => {
  const clusters = { apps: { type: 'nomad', address: real, credential: { env: 'NOMAD_TOKEN' } } };
  expect(await cliIn({ 'steward.yaml': { name: 'prod', clusters } })('sandbox', '--deploy')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('clusters.apps.credential is a secret'),
  });
});
