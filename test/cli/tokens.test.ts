import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { agentApi } from '../../sandbox/agents/agent-api.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { createCertificates } from '../support/certificates.ts';
import { startMoto } from '../support/moto.ts';
import { cliIn } from '../support/steward.ts';
import { useProducts } from '../tokens/products.ts';

const products = useProducts();
const PRINT = (variable: string) => ['--', process.execPath, '-p', `process.env.${variable}`];
const MANIFEST = `
name: cli
clusters:
  apps:
    type: nomad
    tokens:
      ci: { policies: reader, rotation: { grace: 0s } }
  mesh:
    type: consul
    tokens:
      web: { policies: reader }
`;

const variables = () => ({
  NOMAD_ADDR: products.nomad.agent.address,
  NOMAD_TOKEN: products.nomad.agent.token,
  CONSUL_HTTP_ADDR: products.consul.agent.address.replace('http://', ''),
  CONSUL_HTTP_TOKEN: products.consul.agent.token,
});

async function withAws(start: () => Promise<any> = startAws) {
  const aws = await start();
  onTestFinished(aws.stop);
  return aws;
}

test.each([
  ['the stand-in', 'own', startAws],
  ['moto', 'moto', startMoto],
])('rotate, status, exec and sweep work on %s with no function deployed', async (_, name, start) => {
  const aws = await withAws(start);
  const steward = cliIn({ 'steward.yaml': MANIFEST.replace('cli', name) }, { ...aws.env, ...variables() });
  const current = async () => (await steward('exec', 'apps/ci', ...PRINT('NOMAD_TOKEN'))).stdout.trim();

  expect(await steward('status')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/apps\/ci +missing/),
  });
  expect(await steward('rotate', '--all', '--create')).toEqual({
    status: 0,
    stdout: 'rotated  apps/ci\nrotated  mesh/web\n2 tokens rotated, 0 revoked.\n',
    stderr: '',
  });
  const old = await current();
  expect((await steward('rotate', '--all')).status).toBe(0);
  const fresh = await current();
  expect(await steward('status')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /^TOKEN +STATE +AGE +EXPIRES +NEXT ROTATION\napps\/ci +healthy +0m +in 23h 59m +in 7h 59m\n/,
    ),
  });
  expect(await products.nomad.works(old)).toBe(true);

  const swept = await steward('--json', 'sweep');
  expect(JSON.parse(swept.stdout)).toMatchObject({
    rotated: [],
    revoked: [{ cluster: 'apps', token: 'ci' }],
    failures: [],
  });
  expect([await products.nomad.works(old), await products.nomad.works(fresh)]).toEqual([false, true]);
});

test("init stores a credential, which exec hands to Nomad's own CLI, whose exit status it keeps", async () => {
  const aws = await withAws();
  const manifest = {
    name: 'own',
    clusters: { apps: { type: 'nomad', credential: { secret: 'own/credential' } } },
  };
  const steward = cliIn({ 'steward.yaml': manifest }, { ...aws.env, ...variables() });

  const init = await steward('init', 'apps');
  expect(init).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('is now in arn:aws:secretsmanager'),
  });
  const self = await steward(
    'exec',
    'apps/credential',
    '--',
    await findProgram('nomad'),
    'acl',
    'token',
    'self',
  );
  expect(self.stdout).toMatch(/Name += steward\/1 own\./);
  expect((await steward('exec', 'apps/credential', '--', 'sh', '-c', 'exit 7')).status).toBe(7);
  expect((await steward('exec', 'apps/credential', '--', 'no-such-program')).stderr).toMatch(
    /Cannot run no-such-program/,
  );
});

test.each([
  [['rotate'], /Name the tokens to rotate/],
  [['rotate', 'apps/cj'], /no token "apps\/cj". Did you mean "apps\/ci"\?/],
  [['sweep', '--cluster', 'aps'], /no cluster "aps". Did you mean "apps"\?/],
  [['-f', 'other.yaml', 'status'], /Cannot read .*other.yaml/],
  [['init', 'apps'], /has no secret of its own/],
])('%j is refused with a remedy, and with --json as data', async (args, message) => {
  const steward = cliIn({ 'steward.yaml': MANIFEST }, variables());

  expect(await steward(...args)).toEqual({ status: 1, stdout: '', stderr: expect.stringMatching(message) });
  expect(JSON.parse((await steward('--json', ...args)).stdout).failures[0].message).toMatch(message);
});

describe('a Nomad that requires client certificates', () => {
  let nomad, certificates;
  beforeAll(async () => {
    certificates = await createCertificates();
    nomad = await startNomad({ tls: certificates });
  });
  afterAll(async () => {
    await nomad.stop();
    await certificates.stop();
  });

  async function stewardWith(change = {}, env = {}) {
    const aws = await withAws();
    const [cert, key] = [certificates.clientCert, certificates.clientKey].map((file) =>
      readFileSync(file, 'utf8'),
    );
    aws.secrets.createSecret({ Name: 'tls', SecretString: JSON.stringify({ cert, key }) });
    const tls = {
      ca: { file: certificates.ca },
      cert: { secret: 'tls', field: 'cert' },
      key: { secret: 'tls', field: 'key' },
      serverName: certificates.serverName,
      ...change,
    };
    const apps = {
      type: 'nomad',
      address: nomad.address,
      credential: nomad.token,
      tls,
      tokens: { ci: { type: 'management' } },
    };
    return cliIn({ 'steward.yaml': { name: 'tls', clusters: { apps } } }, { ...aws.env, ...env });
  }

  test('is rotated, and exec passes its certificates on in files that do not outlive it', async () => {
    const steward = await stewardWith();
    expect((await steward('rotate', '--all', '--create')).status).toBe(0);

    const listed = await steward('exec', 'apps/ci', '--', await findProgram('nomad'), 'acl', 'token', 'list');
    expect(listed.stdout).toContain('steward/1 tls');
    const key = (await steward('exec', 'apps/ci', ...PRINT('NOMAD_CLIENT_KEY'))).stdout.trim();
    expect([key, existsSync(key)]).toEqual([expect.stringContaining('steward-exec'), false]);
  });

  test("R7: is rotated with the certificates that Nomad's variables name, but only the manifest turns verifying off", async () => {
    const { clientCert, clientKey } = certificates;
    const env = { NOMAD_CLIENT_CERT: clientCert, NOMAD_CLIENT_KEY: clientKey, NOMAD_SKIP_VERIFY: 'true' };
    const tls = { ca: null, cert: null, key: null, serverName: null };
    const rotate = async (more) =>
      (await stewardWith({ ...tls, ...more }, env))('rotate', '--all', '--create');

    expect(await rotate({})).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('NOMAD_SKIP_VERIFY is ignored'),
    });
    expect((await rotate({ skipVerify: true })).status).toBe(0);
  });

  test.each([
    [{ cert: null, key: null }, /set `tls.cert` and `tls.key`/i],
    [{ ca: null }, /Set `tls.ca`/],
    [{ serverName: null }, /Set `tls.serverName`/],
    [{ key: 'not a key' }, /TLS settings cannot be used/],
  ])('names the remedy for %j', async (change, remedy) => {
    const steward = await stewardWith(change);
    expect(await steward('rotate', '--all', '--create')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(remedy),
    });
  });
});

test('before `init`, status says once that the credential is missing', async () => {
  const aws = await withAws();
  const tokens = { ci: { policies: 'reader', deliver: [{ nomadVariable: { path: 'nomad/jobs/ci' } }] } };
  const apps = { type: 'nomad', address: 'http://127.0.0.1:1', credential: { secret: 'none/yet' }, tokens };
  const steward = cliIn({ 'steward.yaml': { name: 'new', clusters: { apps } } }, aws.env);
  const { status, stderr } = await steward('status');
  expect(status).toBe(1);
  expect(stderr).toMatch(/^Error: apps: The secret none\/yet does not exist.*\n$/);
});

test('the sandbox prints variables that work, and Ctrl-C leaves nothing of it', async () => {
  const child = spawn(process.execPath, [packagePath('dist/cli/steward.js'), '--json', 'sandbox'], {
    env: { ...cleanEnvironment(), AWS_PROFILE: 'production', NOMAD_ADDR: 'http://127.0.0.1:1' },
  });
  onTestFinished(() => void child.kill());
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const {
    variables: printed,
    bin,
    manifest,
  } = await vi.waitFor(() => JSON.parse(output), { timeout: 90_000 });
  const steward = cliIn({}, printed);
  expect(printed.AWS_DEFAULT_REGION).toBe(printed.AWS_REGION);

  for (const command of ['apply --yes', 'rotate --all --create', 'status'])
    expect(await steward('-f', manifest, ...command.split(' '))).toMatchObject({ status: 0 });
  expect(spawnSync('nomad', ['node', 'status'], { env: { ...printed, PATH: bin } }).status).toBe(0);
  child.kill('SIGINT');
  await once(child, 'exit');
  expect(existsSync(manifest)).toBe(false);
  // An agent that is still dying resets its connections first.
  await vi.waitFor(
    () => expect(agentApi(printed.NOMAD_ADDR)('GET', '/v1/status/leader')).rejects.toThrow(/ECONNREFUSED/),
    10_000,
  );
});
