import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import {
  api,
  aws,
  basic,
  bind,
  jwtMethod,
  logIn,
  manifestWith,
  namesOf,
  proxy,
  putSecret,
  READ,
  sync,
  useCluster,
  WRITE,
} from '../acl/cluster.ts';
import { folderWith } from '../support/steward.ts';

useCluster('nomad');

function start(keys: object, args: string[], env: object = {}) {
  const child = spawn(process.execPath, [packagePath('dist/cli/steward.js'), ...args], {
    cwd: folderWith({ 'steward.yaml': manifestWith(keys) }),
    env: { ...cleanEnvironment(), ...aws.env, ...env },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([status]) => ({ status, ...output }));
  const said = (text: string) =>
    expect.poll(() => output.stdout + output.stderr, { timeout: 60_000 }).toContain(text);
  return { child, ended, said };
}

const manyPolicies = (count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, { rules: READ }]));
const isWriteTo =
  (route: string) =>
  ({ method, path }) =>
    method !== 'GET' && path.startsWith(`/v1/acl/${route}`);

it('apply finishes its work when nobody reads its output', async () => {
  const { child, ended } = start({ policies: manyPolicies(30) }, ['apply', '--yes']);
  child.stdout.destroy();
  child.stderr.destroy();
  expect((await ended).status).toBe(0);
  expect(await namesOf('policy')).toHaveLength(30);
});

it.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
] as const)(
  '%s in apply gives a method its new rules, leaves the rest, and says which is which',
  async (signal, status) => {
    await sync({ ...basic, policies: { ...basic.policies, old: { rules: READ } } });
    const keys = {
      policies: { read: { rules: WRITE } },
      roles: basic.roles,
      authMethods: { ci: jwtMethod([bind('ops', 'dev')]) },
    };
    const { child, ended, said } = start(keys, ['apply', '--yes', '--prune']);
    proxy.onCall = async (call) => {
      if (call.method === 'DELETE' && isWriteTo('binding-rule')(call) && child.kill(signal))
        await said('Finishing');
      return 'pass';
    };
    const result = await ended;
    expect(result.status).toBe(status);
    expect(result.stdout).toContain(
      'Not made, because of the interruption: apps: policy old\nApplied: 1 created, 1 updated, 1 deleted, 1 cancelled.',
    );
    expect(await logIn('ops')).toBeDefined();
    expect(await namesOf('policy')).toEqual(['old', 'read']);
  },
);

it('Ctrl-C stops a long apply early, and a second one ends the calls that hang', async () => {
  const { child, ended, said } = start({ policies: manyPolicies(300) }, ['--json', 'apply', '--yes']);
  const hanging = new Promise<void>((resolve) => {
    proxy.onCall = (call) => (isWriteTo('policy')(call) ? new Promise(() => resolve()) : 'pass');
  });
  await hanging;
  child.kill('SIGINT');
  await said('Finishing');
  child.kill('SIGINT');
  const { status, stdout } = await ended;
  const outcomes = new Set(JSON.parse(stdout).changes.map(({ outcome }) => outcome));
  expect([status, outcomes]).toEqual([130, new Set(['failed', 'cancelled'])]);
});

it('Ctrl-C in rotate publishes each token that was minted, and names the others', async () => {
  await sync({ policies: basic.policies });
  const tokens = Object.fromEntries(
    Array.from({ length: 12 }, (_, index) => [`t${index}`, { policies: 'read' }]),
  );
  const { child, ended, said } = start({ tokens }, ['--json', 'rotate', '--all', '--create']);
  proxy.onCall = async (call) => {
    if (isWriteTo('token')(call) && (child.killed || child.kill('SIGINT'))) await said('Finishing');
    return 'pass';
  };
  const { status, stdout, stderr } = await ended;
  const { rotated, failures } = JSON.parse(stdout);
  const minted = (await api('GET', 'acl/tokens')).filter(({ Name }) => Name.startsWith('steward/'));
  expect([status, rotated.length, failures.length]).toEqual([130, minted.length, 12 - minted.length]);
  expect(stderr).toContain(`Interrupted before it came to ${failures[0].subject}`);
});

describe('exec', () => {
  it.each(['SIGINT', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGHUP'] as const)(
    'passes %s on, and removes the TLS key',
    async (signal) => {
      const secretName = `exec/${signal}`;
      putSecret(secretName, 'a-token');
      const TMPDIR = folderWith({});
      const keys = { tls: { cert: 'cert', key: 'key' }, tokens: { ci: { policies: 'read', secretName } } };
      const script = `trap 'exit 7' ${signal.slice(3)}; cat "$NOMAD_CLIENT_KEY"; echo ' read'; while :; do sleep 0.05; done`;
      const { child, ended, said } = start(keys, ['exec', 'apps/ci', '--', 'sh', '-c', script], { TMPDIR });
      await said('key read');
      child.kill(signal);
      expect([(await ended).status, readdirSync(TMPDIR)]).toEqual([7, []]);
    },
  );
});
