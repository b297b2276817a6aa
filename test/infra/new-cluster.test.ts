import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { CfnParameter, RemovalPolicy } from 'aws-cdk-lib/core';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { SECOND } from '../../lib/core/clock.ts';
import { PLACEHOLDER } from '../../lib/values/stored-token.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { AwsFault, startAws } from '../../sandbox/aws/stand-in.ts';
import { createCertificates } from '../support/certificates.ts';
import { cliIn } from '../support/steward.ts';
import { startTlsProxy } from '../support/tls-proxy.ts';
import { findTool } from '../support/tools.ts';
import { SandboxStack } from './cloudformation.ts';
import { SharedClock } from './shared-clock.ts';
import { manifestWith, synthesize, type Synthesized } from './synthesize.ts';

const CREDENTIAL = 'prod/apps/credential';
let certificates, nomad, front, node, aws, stack: SandboxStack, current: Synthesized | undefined;

const manifest = (keys = {}) =>
  manifestWith({
    address: front.address,
    bootstrap: true,
    tls: { ca: { secret: 'ca' }, serverName: certificates.serverName },
    policies: { read: { rules: 'namespace "default" { policy = "read" }' } },
    tokens: { ci: { policies: ['read'] } },
    ...keys,
  });

async function deploy(keys = {}, props = {}) {
  const next = synthesize({ manifest: manifest(keys), ...props });
  await stack.deploy(next, current);
  current = next;
}

const storedIn = (SecretId) => JSON.parse(aws.secrets.getSecretValue({ SecretId }).SecretString);
const selfIn = (name) => nomad.api('GET', '/v1/acl/token/self', undefined, storedIn(name).secret_id);
const run = (kind) => stack.functions.get(`steward-prod-${kind}`)!.run({});
const logs = () => stack.everyFunction.flatMap((one) => one.logs).join('\n');
const isBootstrap = ({ path, body }) => path === '/v1/acl/bootstrap' && !body.includes('not-a-uuid');
const bootstraps = () => front.proxy.calls.filter(isBootstrap);

async function expectOneCredential() {
  const { secret_id, accessor_id } = storedIn(CREDENTIAL);
  const tokens = await nomad.api('GET', '/v1/acl/tokens', undefined, secret_id);
  expect(tokens.filter(({ Type }) => Type === 'management')).toMatchObject([{ AccessorID: accessor_id }]);
  const { VersionIdsToStages } = aws.secrets.describeSecret({ SecretId: CREDENTIAL });
  expect(Object.values(VersionIdsToStages).flat()).not.toContain('STEWARD_BOOTSTRAP');
}

/** Deploys functions that have yet to reach the cluster. */
async function deployBeforeCluster(keys = {}) {
  front.proxy.onCall = () => ({ status: 404, body: 'No such server yet.' });
  await deploy({ tokens: {}, ...keys }, { waitForClusters: false });
  await expect.poll(logs, { timeout: 30_000 }).toContain('No such server yet');
  await expect
    .poll(() => stack.everyFunction.some(({ running }) => running), { timeout: 30_000 })
    .toBe(false);
  await aws.secrets.idle();
  front.proxy.reset();
}

beforeAll(async () => {
  certificates = await createCertificates();
  [nomad, node] = await Promise.all([
    startNomad({ tls: certificates, bootstrap: false }),
    findTool('node24'),
  ]);
  front = await startTlsProxy(nomad.address, certificates);
});

beforeEach(async () => {
  if (aws) await nomad.rebuild();
  front.proxy.reset();
  aws = await startAws();
  onTestFinished(aws.stop);
  aws.secrets.createSecret({ Name: 'ca', SecretString: readFileSync(certificates.ca, 'utf8') });
  stack = new SandboxStack(aws, node, { parameters: { Address: front.proxy.address } });
  current = undefined;
});

afterAll(() => Promise.all([front?.stop(), nomad?.stop(), certificates?.stop()]));

test('B3: the credential outlives a first deployment that rolls back, and any later one', async () => {
  const broken = deploy(
    { tokens: { ci: { policies: ['absent'] } } },
    { removalPolicy: RemovalPolicy.DESTROY },
  );
  await expect(broken).rejects.toThrow(/absent/);
  await aws.secrets.idle();
  await expectOneCredential();
  const first = storedIn(CREDENTIAL);

  await deploy();
  expect(await selfIn('prod/apps/ci')).toMatchObject({ Policies: ['read'] });
  for (const bootstrap of [false, true]) await deploy({ bootstrap });
  expect(storedIn(CREDENTIAL)).toEqual(first);
  const [only, ...others] = bootstraps();
  expect(others).toEqual([]);
  for (const token of [first.secret_id, JSON.parse(only.body).BootstrapSecret])
    expect(logs() + JSON.stringify(aws.events)).not.toContain(token);
});

test('B3: three runs at once, with replies lost, all succeed and leave one credential', async () => {
  // A schedule needs the secret before the cluster is there.
  await deployBeforeCluster({ credentialRotation: { every: '30d' } });
  aws.secrets.deleteSecret({ SecretId: CREDENTIAL, ForceDeleteWithoutRecovery: true });
  // Terraform makes a secret with no version.
  aws.secrets.createSecret({ Name: CREDENTIAL });
  const barrier = new EventEmitter();
  const together = once(barrier, 'reached');
  const seen = new Map<string, number>();
  front.proxy.onCall = async (call) => {
    if (call.method === 'GET' || !/^\/v1\/acl\/(bootstrap|token)/.test(call.path)) return 'pass';
    const nth = (seen.get(call.path) ?? 0) + 1;
    seen.set(call.path, nth);
    if (isBootstrap(call) && nth === 3) barrier.emit('reached');
    await together;
    return nth <= (isBootstrap(call) ? 3 : 2) ? 'lose' : 'pass';
  };

  const runs = await Promise.all([1, 2, 3].map(() => run('sync-acl')));
  expect(runs.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);
  expect(new Set(bootstraps().map(({ body }) => body)).size).toBe(1);
  await expectOneCredential();
});

test('a deployment waits for servers that are still starting', async () => {
  const clock = new SharedClock();
  onTestFinished(() => clock.stop());
  stack = new SandboxStack(aws, node, { clock });
  const upAt = clock.now() + 90 * SECOND;
  front.proxy.onCall = () => (clock.now() < upAt ? { status: 500, body: 'No cluster leader' } : 'pass');

  await deploy({ tokens: {} });
  await expectOneCredential();
});

test('a run that stops with the bootstrap token alive is finished by the next', async () => {
  await deployBeforeCluster();
  front.proxy.onCall = ({ method }) => (method === 'DELETE' ? { status: 500, body: 'broken' } : 'pass');
  expect((await run('sync-acl')).error?.errorMessage).toContain('broken');
  front.proxy.reset();

  expect((await run('sync-acl')).error).toBeUndefined();
  await expectOneCredential();
});

test('B3: a wiped cluster raises the alarm and is left to a person, even once its secret is emptied', async () => {
  await deploy();
  const credential = storedIn(CREDENTIAL);
  const sweeper = stack.functions.get('steward-prod-sweep-tokens')!;
  const wiped = () => [...sweeper.logs.join().matchAll(/"ClustersWiped":(\d)/g)].at(-1)?.[1];
  await nomad.rebuild();
  front.proxy.reset();

  expect((await run('sync-acl')).error).toBeDefined();
  expect((await run('sweep-tokens')).error?.errorMessage).toContain('it has lost its state');
  await expect.poll(wiped).toBe('1');
  expect(storedIn(CREDENTIAL)).toEqual(credential);
  const steward = cliIn({ 'steward.yaml': manifest() }, aws.env);
  expect((await steward('status', '--all')).stdout).toContain('steward init apps --bootstrap');

  aws.secrets.putSecretValue({ SecretId: CREDENTIAL, SecretString: PLACEHOLDER });
  expect((await run('sync-acl')).error).toBeDefined();
  expect(bootstraps()).toEqual([]);

  expect(await steward('init', 'apps', '--bootstrap')).toMatchObject({ status: 0 });
  for (const kind of ['sync-acl', 'sweep-tokens']) expect((await run(kind)).error).toBeUndefined();
  await expect.poll(wiped).toBe('0');
  expect(await selfIn('prod/apps/ci')).toMatchObject({ Policies: ['read'] });
});

test('B3: nothing is sent without verified TLS, nor before the token is stored', async () => {
  expect(() => synthesize({ manifest: manifest({ tls: { skipVerify: true } }) })).toThrow(/verified TLS/);
  const plain = { manifest: manifest(), addresses: { apps: front.proxy.address } };
  expect(() => synthesize(plain)).toThrow(/verified TLS/);
  const atDeployTime = synthesize((scope) => ({
    ...plain,
    addresses: { apps: new CfnParameter(scope, 'Address').valueAsString },
  }));
  await expect(stack.deploy(atDeployTime)).rejects.toThrow(/verified TLS/);
  await expect(deploy({ tls: {} })).rejects.toThrow(/certificate/);

  aws.intercept = ({ action }) => {
    if (action === 'secretsmanager:PutSecretValue') throw new AwsFault('EncryptionFailure', 'No key.');
  };
  await expect(deploy()).rejects.toThrow(/EncryptionFailure/);
  expect(bootstraps()).toEqual([]);
});

test('a cluster that someone else bootstrapped fails the deployment, with the way out', async () => {
  const NOMAD_TOKEN = await nomad.bootstrap();
  await expect(deploy()).rejects.toThrow(/bootstrapped by someone else.*write \d+ to/s);

  const steward = cliIn({ 'steward.yaml': manifest() }, { ...aws.env, NOMAD_TOKEN });
  expect(await steward('init', 'apps')).toMatchObject({ status: 0 });
  await deploy();
  expect(await selfIn('prod/apps/ci')).toMatchObject({ Policies: ['read'] });
});
