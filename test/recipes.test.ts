// The files of docs/guides/recipes.md. Each test says what it puts in the place of a service that cannot be run here.

import { execFile } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { SignJWT } from 'jose';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../lib/core/package-root.ts';
import { startNomad, type Nomad } from '../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../sandbox/aws/stand-in.ts';
import { cleanEnvironment } from '../sandbox/processes/environment.ts';
import { listenOnLoopback } from '../sandbox/processes/ports.ts';
import { findProgram } from '../sandbox/processes/programs.ts';
import { browse, CALLBACK, startIdentityProvider } from './acl/identity-provider.ts';
import { cliIn, folderWith } from './support/steward.ts';
import { findTool } from './support/tools.ts';

let nomad: Nomad;
let aws: Aws;

beforeAll(async () => {
  [nomad, aws] = await Promise.all([startNomad(), startAws()]);
  aws.secrets.createSecret({ Name: 'prod/apps/credential', SecretString: nomad.token });
});
afterAll(() => Promise.all([nomad?.stop(), aws?.stop()]));

const api = (method, path, body?, token?): Promise<any> => nomad.api(method, `/v1/${path}`, body, token);
const example = (path: string) => readFileSync(packagePath('examples', path), 'utf8');
const storedToken = () => aws.secrets.getSecretValue({ SecretId: 'prod/apps/ci' }).SecretString;

async function run(program: string, args: string[], { cwd = packagePath(), env = {}, input = '' } = {}) {
  const running = promisify(execFile)(program, args, { cwd, env: { ...cleanEnvironment(), ...env } });
  running.child.stdin!.end(input);
  return (await running).stdout;
}

/** Runs commands on an example's manifest, with the agent's address and these other changes. Gives its folder. */
async function stewardOn(folder: string, changes: Record<string, string>, ...commands: string[]) {
  let manifest = example(`${folder}/steward.yaml`).replace('https://nomad.internal:4646', nomad.address);
  for (const [from, to] of Object.entries(changes)) {
    expect(manifest).toContain(from);
    manifest = manifest.replace(from, to);
  }
  const steward = cliIn({ 'steward.yaml': manifest }, aws.env);
  for (const command of commands) expect(await steward(...command.split(' '))).toMatchObject({ status: 0 });
  return steward.cwd;
}

test("Okta, played by another OpenID provider: a login gets its group's role and the user's name", async () => {
  const { issuer } = await startIdentityProvider({ client_secret: 'one' }, { requirePkce: true });
  const SecretString = JSON.stringify({ client_id: 'nomad', client_secret: 'one' });
  aws.secrets.createSecret({ Name: 'okta/nomad', SecretString });
  const changes = { 'https://example.okta.com': issuer, 'http://localhost:4649/oidc/callback': CALLBACK };
  await stewardOn('okta', changes, 'apply --yes');

  const request = { AuthMethodName: 'okta', RedirectURI: CALLBACK, ClientNonce: randomUUID() };
  const reply = await browse((await api('POST', 'acl/oidc/auth-url', request, '')).AuthURL);
  const proof = { State: reply.get('state'), Code: reply.get('code'), Iss: reply.get('iss') };
  expect(await api('POST', 'acl/oidc/complete-auth', { ...request, ...proof }, '')).toMatchObject({
    Name: 'okta-someone@example.com',
    Roles: [{ Name: 'engineers' }],
  });
});

test("GitHub, played by a key of our own: the workflow logs in on a push to one repository's main", async () => {
  await run(await findTool('actionlint'), ['examples/github-login/deploy.yml']);
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const keys = [{ ...publicKey.export({ format: 'jwk' }), kid: 'one' }];
  const server = createServer((_, response) => response.end(JSON.stringify({ keys })));
  onTestFinished(() => server.close().closeAllConnections());
  const issuer = 'https://token.actions.githubusercontent.com';
  const changes = { [`${issuer}/.well-known/jwks`]: await listenOnLoopback(server) };
  await stewardOn('github-login', changes, 'apply --yes');

  const [, request, login] = parse(example('github-login/deploy.yml')).jobs.deploy.steps;
  const aud = /getIDToken\('(.+)'\)/.exec(request.with.script)![1];
  const push = { repository: 'example/shop', repository_id: '123456789', ref: 'refs/heads/main' };
  const PATH = dirname(await findProgram('nomad')) + delimiter + process.env.PATH;
  async function logIn(claims) {
    const JWT = await new SignJWT({ iss: issuer, aud, event_name: 'push', run_id: '7', ...push, ...claims })
      .setProtectedHeader({ alg: 'RS256', kid: 'one' })
      .setIssuedAt()
      .setExpirationTime('5m')
      .sign(privateKey);
    const GITHUB_ENV = join(folderWith({}), 'env');
    await run('bash', ['-ec', login.run], { env: { PATH, JWT, GITHUB_ENV, NOMAD_ADDR: nomad.address } });
    const [, token] = /^NOMAD_TOKEN=(.+)\n$/.exec(readFileSync(GITHUB_ENV, 'utf8'))!;
    return api('GET', 'acl/token/self', undefined, token);
  }

  expect(await logIn({})).toMatchObject({ Name: 'github-example/shop-7', Policies: ['deploy'] });
  for (const claims of [
    { repository_id: '1' },
    { ref: 'refs/heads/try' },
    { event_name: 'pull_request_target' },
  ])
    await expect(logIn(claims)).rejects.toThrow(/no role or policy bindings/);
});

test("Terraform, with no providers: the file parses, and its provider's settings log in", async () => {
  const tofu = await findTool('tofu');
  await run(tofu, ['fmt', '-check', 'examples/terraform']);
  await stewardOn('minimal', {}, 'apply --yes', 'rotate --all --create');

  const file = example('terraform/main.tf');
  expect(file).toContain('secret_id = "prod/apps/ci"');
  const expressions = file
    .slice(file.indexOf('locals {'))
    .replace('ephemeral.aws_secretsmanager_secret_version.nomad.secret_string', 'file("secret.json")')
    .replace('provider "nomad"', 'locals');
  const cwd = folderWith({ 'main.tf': expressions, 'secret.json': storedToken() });
  const printed = await run(tofu, ['console'], { cwd, input: '"${local.address} ${local.secret_id}"' });
  const [address, token] = JSON.parse(printed).split(' ');
  expect(address).toBe(nomad.address);
  expect(await api('GET', 'acl/token/self', undefined, token)).toMatchObject({ Policies: ['deploy'] });
});

test('the periodic job, on raw_exec, undoes a change to a policy and replaces a dead token', async () => {
  const [cwd] = await Promise.all([
    stewardOn('minimal', { 'name: prod': 'name: prod # {{' }, 'apply --yes', 'rotate --all --create'),
    nomad.addClient({ nodePool: 'steward' }),
  ]);
  await api('DELETE', `acl/token/${JSON.parse(storedToken()).accessor_id}`);
  await api('POST', 'acl/policy/deploy', { Name: 'deploy', Rules: 'node { policy = "read" }' });

  const script = `#!/bin/sh\nexec "${process.execPath}" "${packagePath('dist/cli/steward.js')}" "$@"\n`;
  const bin = folderWith({ steward: script });
  chmodSync(join(bin, 'steward'), 0o755);
  const spec = packagePath('examples/nomad-job/steward.nomad.hcl');
  const options = { cwd, env: { NOMAD_ADDR: nomad.address }, input: readFileSync(spec, 'utf8') };
  const { Job } = JSON.parse(await run(await findProgram('nomad'), ['job', 'run', '-output', '-'], options));
  for (const task of Job.TaskGroups.flatMap(({ Tasks }) => Tasks)) {
    task.Driver = 'raw_exec';
    task.Config.command = join(bin, task.Config.command);
    Object.assign(task.Env, aws.env);
  }
  aws.calls.length = 0;
  await api('POST', 'jobs', { Job });
  await api('POST', 'job/steward/periodic/force');

  const allocations = await vi.waitFor(
    async () => {
      const ended = (await api('GET', 'allocations')).filter(
        (one) => one.TaskStates?.steward.State === 'dead',
      );
      expect(ended.length).toBeGreaterThanOrEqual(2);
      return ended;
    },
    { timeout: 80_000, interval: 250 },
  );
  for (const { ID, ClientStatus } of allocations) {
    const stderr = await api('GET', `client/fs/cat/${ID}?path=alloc/logs/steward.stderr.0`);
    expect(ClientStatus, stderr).toBe('complete');
  }
  const { secret_id } = JSON.parse(storedToken());
  expect(await api('GET', 'jobs', undefined, secret_id)).not.toEqual([]);
  const actions = new Set(aws.calls.map(({ action }) => action.replace('secretsmanager:', '')));
  expect([...actions].toSorted()).toEqual([
    'DescribeSecret',
    'GetSecretValue',
    'PutSecretValue',
    'UpdateSecretVersionStage',
    'lambda:InvokeFunction',
  ]);
});

test('another account, synthesized: the secret and the key each admit the one role', async () => {
  const CDK_OUTDIR = folderWith({});
  await run(process.execPath, ['--import', 'tsx', 'examples/other-account/app.ts'], {
    env: { CDK_OUTDIR, CDK_VALIDATION: 'false' },
  });
  const { Resources } = JSON.parse(readFileSync(join(CDK_OUTDIR, 'Steward.template.json'), 'utf8'));
  const grants = Object.values<any>(Resources)
    .flatMap(({ Properties }) => (Properties?.KeyPolicy ?? Properties?.ResourcePolicy)?.Statement ?? [])
    .filter(({ Principal }) => Principal.AWS === 'arn:aws:iam::222222222222:role/deployer');
  expect(grants).toMatchObject([
    {
      Action: 'kms:Decrypt',
      Condition: { StringEquals: { 'kms:ViaService': 'secretsmanager.us-east-1.amazonaws.com' } },
    },
    { Action: ['secretsmanager:GetSecretValue', 'secretsmanager:DescribeSecret'] },
  ]);
});
