import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, chownSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SecretStore } from '../../lib/clients/aws/secrets.ts';
import { MINUTE } from '../../lib/core/clock.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { PLACEHOLDER } from '../../lib/values/stored-token.ts';
import { Watcher } from '../../lib/watch/watcher.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { AwsFault, startAws } from '../../sandbox/aws/stand-in.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { consulClient } from '../support/consul-client.ts';
import { startProxy } from '../support/proxy.ts';
import { cliIn, folderWith, hastyClock } from '../support/steward.ts';
import { AFTER_GRACE, startEstate } from '../tokens/estate.ts';
import { productOf } from '../tokens/products.ts';

const PATIENT = { timeout: 60_000, interval: 50 };
const read = (path: string) => readFileSync(path, 'utf8');

async function secretToWatch() {
  const aws = await startAws();
  onTestFinished(aws.stop);
  aws.secrets.createSecret({ Name: 's' });
  function put(token: string = randomUUID(), SecretString = JSON.stringify({ secret_id: token })) {
    aws.secrets.putSecretValue({ SecretId: 's', SecretString });
    return token;
  }
  return { aws, put };
}

/** A watcher whose every wait lasts until the test calls `tick`. */
function follow(aws, command) {
  const to = join(folderWith({}), 'token');
  const [warnings, waits]: [string[], number[]] = [[], []];
  const stopping = new AbortController();
  const secrets = new SecretStore(
    { clock: hastyClock(), signal: stopping.signal },
    { endpoint: aws.endpoint },
  );
  let wake = () => {};
  const sleep = (ms) =>
    new Promise<void>((resolve) => {
      waits.push(ms);
      wake = resolve;
    });
  const log = { info() {}, warn: (line) => warnings.push(line) };
  void new Watcher(secrets, log, { secret: 's', to, command }).follow(
    { clock: { now: () => 0, sleep }, signal: stopping.signal },
    MINUTE,
  );
  onTestFinished(() => stopping.abort());
  async function waited(length) {
    await vi.waitFor(() => expect(waits).toHaveLength(length), { ...PATIENT, interval: 5 });
    await setImmediate();
  }
  async function tick() {
    const { length } = waits;
    wake();
    await waited(length + 1);
  }
  return { to, warnings, waits, started: waited(1), tick };
}

test('M4: --once writes a private file whole, runs the command after a change alone, and only reads the secret', async () => {
  const { aws, put } = await secretToWatch();
  const steward = cliIn(
    { template: '\uFEFFa={{secret_id}} {{ GetPrivateIP }}\r\nb={{ secret_id }}\r\n' },
    aws.env,
  );
  const file = join(steward.cwd, 'token');
  const watch = (...more) =>
    steward(
      'watch',
      '--secret',
      's',
      '--to',
      'token',
      '--once',
      ...more,
      '--',
      'sh',
      '-c',
      'cat token >> seen',
    );

  const first = put();
  await watch();
  await watch();
  const second = put();
  const { ino } = statSync(file);
  const result = await watch('--json', '--template', 'template');

  expect(JSON.parse(result.stdout)).toMatchObject({ changed: true });
  expect(result.stdout + result.stderr).not.toContain(second);
  expect(read(join(steward.cwd, 'seen'))).toBe(`${first}a=${second} {{ GetPrivateIP }}\nb=${second}\n`);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(statSync(file).ino, 'replaced, and not written over').not.toBe(ino);
  expect(readdirSync(steward.cwd).toSorted()).toEqual(['seen', 'template', 'token']);
  expect(new Set(aws.calls.map(({ action }) => action))).toEqual(new Set(['secretsmanager:GetSecretValue']));
});

test('M4: a command that failed is run by the next process, even while AWS is down', async () => {
  const { aws, put } = await secretToWatch();
  const steward = cliIn({}, aws.env);
  const watch = (...command) =>
    steward('watch', '--secret', 's', '--to', 'token', '--once', '--', ...command);
  const token = put();
  expect(await watch('false')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('false ended with 1'),
  });

  aws.intercept = () => Promise.reject(new AwsFault('AccessDeniedException'));
  expect((await watch('cp', 'token', 'seen')).status).toBe(1);
  expect(read(join(steward.cwd, 'seen'))).toBe(token);
});

test.each([
  [['--every', '5'], '--every must be a duration'],
  [['--template', 'template'], 'Write {{ secret_id }}'],
  [['--to', 'no/such/folder'], 'Cannot write no/such/folder'],
  [['--to', '.'], 'not a regular file'],
  [['--mode', '648'], '--mode must be three octal digits'],
  [['--mode', '040'], 'let the owner read'],
  [['--owner', 'root:root'], '--owner "root:root" is not known'],
  [['--group', ''], '--group "" is not known'],
])('%j is refused', async (flags, message) => {
  const { aws, put } = await secretToWatch();
  put();
  const result = await cliIn({ template: '{{ token }}' }, aws.env)(
    'watch',
    '--secret',
    's',
    '--to',
    'token',
    '--once',
    ...flags,
  );
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});

test('M4: an outage of AWS, or a value that is no token, leaves the file, and reads come within each interval', async () => {
  const { aws, put } = await secretToWatch();
  const token = put();
  const { to, warnings, waits, started, tick } = follow(aws, undefined);
  await started;

  aws.intercept = () => Promise.reject(new AwsFault('InternalFailure', 'Down.', 500));
  await tick();
  aws.intercept = undefined;
  for (const value of [PLACEHOLDER, '{"other":1}', 'x"}acl{enabled=false']) {
    put(undefined, value);
    await tick();
  }
  expect([read(to), warnings.length]).toEqual([token, 4]);

  const bare = randomUUID();
  put(bare, `${bare}\n`);
  await tick();
  expect(read(to)).toBe(bare);
  expect(Math.max(...waits)).toBeLessThanOrEqual(MINUTE);
  expect(new Set(waits).size).toBe(waits.length);
});

test('M4: a file that was edited is put back, and keeps its mode and owner', async () => {
  const { aws, put } = await secretToWatch();
  const token = put();
  const { to, started, tick } = follow(aws, undefined);
  await started;
  // Only root can give a file away, and only root's watcher has to keep its owner.
  const uid = process.getuid!() || 4242;
  chownSync(to, uid, -1);

  chmodSync(to, 0o640);
  writeFileSync(to, 'edited');
  await tick();
  expect([read(to), statSync(to).mode & 0o777, statSync(to).uid]).toEqual([token, 0o640, uid]);
});

test('M4: --mode, --owner and --group are put back, and that runs no command', async () => {
  const { aws, put } = await secretToWatch();
  put();
  const steward = cliIn({}, aws.env);
  const [uid, gid] = process.getuid!() === 0 ? [4242, 4343] : [process.getuid!(), process.getgid!()];
  const flags = `--secret s --to token --once --mode 0640 --owner ${uid} --group ${gid}`.split(' ');
  const watch = () => steward('watch', ...flags, '--', 'sh', '-c', 'echo ran >> runs; chmod 644 token');

  await watch();
  await watch();
  expect(statSync(join(steward.cwd, 'token'))).toMatchObject({ mode: 0o100640, uid, gid });
  expect(read(join(steward.cwd, 'runs'))).toBe('ran\n');
});

test('M4: ten rotations arrive through stalled replies, refused connections and a full disk, with one command each', async () => {
  const { aws, put } = await secretToWatch();
  const proxy = await startProxy(aws.endpoint);
  onTestFinished(proxy.stop);
  const cwd = folderWith({});
  const tokens = [put()];
  const flags = 'watch --secret s --to token --every 1s -- sh -c'.split(' ');
  const watch = spawn(
    process.execPath,
    [packagePath('dist/cli/steward.js'), ...flags, 'echo ran $(cat token)'],
    {
      cwd,
      env: { ...cleanEnvironment(), ...aws.env, AWS_ENDPOINT_URL: proxy.address },
    },
  );
  onTestFinished(() => void watch.kill());
  let output = '';
  watch.stderr.on('data', (chunk) => (output += chunk));
  const runs = () => [...output.matchAll(/^ran (.*)/gm)].map(([, token]) => token);
  const failedWrites = () => output.split('Cannot write').length;
  const limitFiles = (size) => execFileSync('prlimit', [`--pid=${watch.pid}`, `--fsize=${size}:`]);
  const rotate = () => void tokens.push(put());

  async function stalled() {
    const next = proxy.calls.length;
    proxy.onCall = (_call, index) => (index === next ? 'stall' : 'pass');
    await vi.waitFor(() => expect(proxy.calls.length).toBeGreaterThan(next), PATIENT);
    rotate();
  }
  async function refused() {
    await proxy.stop();
    rotate();
    await setTimeout(1500);
    await proxy.resume();
  }
  async function diskFull() {
    const before = failedWrites();
    limitFiles(0);
    rotate();
    await vi.waitFor(() => expect(failedWrites()).toBeGreaterThan(before + 1), PATIENT);
    expect(read(join(cwd, 'token'))).toBe(tokens.at(-2));
    limitFiles('unlimited');
  }

  await vi.waitFor(() => expect(runs()).toEqual(tokens), PATIENT);
  for (const next of [
    rotate,
    diskFull,
    rotate,
    refused,
    rotate,
    stalled,
    rotate,
    refused,
    diskFull,
    rotate,
  ]) {
    await next();
    await vi.waitFor(() => expect(runs()).toContain(tokens.at(-1)), PATIENT);
  }
  watch.kill();
  await once(watch, 'close');
  expect(runs()).toEqual(tokens);
  expect(readdirSync(cwd)).toEqual(['token']);
});

test('M4: a slow command does not hold up the file, and a failed or outdated one is run again', async () => {
  const { aws, put } = await secretToWatch();
  put();
  const runs: any[] = [];
  const { to, started, tick } = follow(
    aws,
    () => new Promise((resolve, reject) => runs.push({ resolve, reject })),
  );
  await started;

  const next = put();
  await tick();
  expect([read(to), runs.length]).toEqual([next, 1]);
  runs[0].resolve();
  await tick();
  runs[1].reject(new Error('It failed.'));
  await tick();
  runs[2].resolve();
  await tick();
  expect(runs).toHaveLength(3);
});

test("M4: a Consul client agent under the example's watch keeps the catalog in step through three rotations", async () => {
  const consul = productOf('consul', await startConsul());
  onTestFinished(consul.agent.stop);
  const Rules = 'node "host" { policy = "write" }\nservice "web" { policy = "write" }\noperator = "read"';
  await consul.api('PUT', '/v1/acl/policy', { Name: 'reader', Rules });
  const estate = await startEstate(consul);
  await estate.rotate();

  const agent = await consulClient(consul.agent, 'host');
  const file = join(agent.configDir, 'token.hcl');
  const flags = [
    'watch',
    '--secret',
    estate.secretOf(),
    '--to',
    file,
    '--template',
    packagePath('examples/watch/token.hcl.tpl'),
  ];
  expect((await cliIn({}, estate.aws.env)(...flags, '--once')).status).toBe(0);
  await agent.start();
  // Not SIGHUP, which Consul 1.7.3 may drop for as long as it runs.
  const reload = [
    await findProgram('consul'),
    'reload',
    `-http-addr=${agent.address}`,
    `-token=${consul.agent.token}`,
  ];
  const watch = spawn(
    process.execPath,
    [packagePath('dist/cli/steward.js'), ...flags, '--every', '1s', '--', ...reload],
    {
      env: { ...cleanEnvironment(), ...estate.aws.env },
      stdio: 'ignore',
    },
  );
  onTestFinished(() => void watch.kill());

  // Any new token starts a full sync, which would otherwise take a minute to come.
  const startFullSync = () => agent.api('PUT', '/v1/agent/token/default', { Token: randomUUID() });

  /** The service's token writes its check to the catalog, and the agent's own token the node's metadata. */
  async function expectInStep(status: string) {
    await vi.waitFor(async () => {
      await agent.api('PUT', '/v1/agent/check/update/web', { Status: status });
      // The test skips the grace, so the revocation may beat the reload, and only a full sync repeats a refused write.
      await startFullSync();
      const checks = await consul.api('GET', '/v1/health/node/host');
      expect(checks).toContainEqual(expect.objectContaining({ CheckID: 'web', Status: status }));
    }, PATIENT);
    writeFileSync(join(agent.configDir, 'meta.hcl'), `node_meta { last = "${status}" }`);
    await agent.api('PUT', '/v1/agent/reload');
    await startFullSync();
    await vi.waitFor(
      async () => expect((await consul.api('GET', '/v1/catalog/node/host')).Node.Meta.last).toBe(status),
      PATIENT,
    );
  }

  await expectInStep('passing');
  for (const status of ['critical', 'warning', 'passing']) {
    const old = estate.stored();
    await estate.rotate();
    await vi.waitFor(() => expect(read(file)).toContain(estate.stored().secret_id), PATIENT);
    await estate.sweep({ ahead: AFTER_GRACE });
    expect(await consul.works(old.secret_id)).toBe(false);
    await expectInStep(status);
  }

  watch.kill();
  expect(await once(watch, 'exit')).toEqual([0, null]);
});
