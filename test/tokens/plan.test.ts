import { describe, expect, test } from 'vitest';
import { HOUR } from '../../lib/core/clock.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { nextRotation, rotation } from '../../lib/manifest/rotation.ts';
import { compareTerms, declaredTerms } from '../../lib/tokens/terms.ts';
import { AFTER_GRACE, awsRefusal, isAwsCall, startEstate, statesIn } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const isInvocation = ({ path }) => path.includes('/functions/');
const ROOT = { nomad: { type: 'management' }, consul: { policies: 'global-management' } };

describe.each(TYPES)('on %s', (type) => {
  test('O3: the plan shows a token that is made all-powerful, and apply makes it so', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    expect(await estate.cli()('plan', '--detailed-exitcode')).toEqual({
      status: 0,
      stdout: 'No changes.\n',
      stderr: '',
    });

    estate.declared.tokens.ci = { ...ROOT[type], ttl: 'never' };
    const steward = estate.cli();
    const { status, stdout } = await steward('--json', 'plan', '--detailed-exitcode');
    const { changes, tokens } = JSON.parse(stdout);
    expect([status, changes]).toEqual([2, []]);
    expect(tokens).toMatchObject([{ cluster: 'c', kind: 'token', name: 'ci', action: 'update' }]);
    expect(tokens[0].fields.filter(({ widens }) => widens)).toMatchObject([
      type === 'nomad'
        ? { field: 'type', before: 'client', after: 'management' }
        : { field: 'policies', after: ['global-management'] },
      { field: 'expirationTtl', before: '24h', after: 'never' },
    ]);

    const dryRun = await steward('sweep', '--dry-run');
    expect(dryRun.stdout).toContain('~ expirationTtl: "24h" -> "never"  (widens access)');
    expect((await steward('plan')).stdout).toContain(dryRun.stdout);
    expect(await products[type].manages(estate.stored().secret_id)).toBe(false);
    expect(await steward('apply', '--yes')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('Tokens: 0 created, 1 updated, 0 revoked.'),
    });
    expect(await products[type].manages(estate.stored().secret_id)).toBe(true);
  });

  test('apply makes a policy and then its token, but a secret only with --create', async () => {
    const rules = type === 'nomad' ? 'node { policy = "read" }' : 'operator = "read"';
    const estate = await startEstate(products[type], {
      policies: { fresh: { rules } },
      tokens: { ci: { policies: 'fresh' } },
    });
    const apply = async (...flags: string[]) => {
      const { status, stdout } = await estate.cli()('--json', 'apply', '--yes', ...flags);
      const { changes, tokens } = JSON.parse(stdout);
      return [status, ...[...changes, ...tokens].map(({ kind, outcome }) => `${kind} ${outcome}`)];
    };
    expect(await apply('--only', 'tokens')).toEqual([0, 'token waiting']);
    expect(() => estate.describe()).toThrow(/find/);

    expect(await apply('--create')).toEqual([0, 'policy applied', 'token applied']);
    const minted = estate.stored();
    expect(await products[type].works(minted.secret_id)).toBe(true);
    expect(await apply('--create')).toEqual([0]);
    expect(estate.stored()).toEqual(minted);
  });

  test('O3: a policy or role must exist or be declared, and a token that is only new is no drift', async () => {
    const estate = await startEstate(products[type], {
      tokens: { ci: { policies: 'raeder', roles: 'nobody' } },
    });
    expect(await estate.cli()('plan')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(
        /^Error: c: token ci: It names policy raeder and role nobody, which c lacks.*\n$/,
      ),
    });

    estate.declared.tokens.ci = { policies: 'reader' };
    expect(await estate.cli()('plan', '--create', '--detailed-exitcode')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('Tokens: 1 to create'),
    });
    estate.declared.tokens.ci = { roles: 'nobody' };
    estate.declared.roles = { nobody: { policies: 'reader' } };
    const { changes } = await estate.sweep({ dryRun: true });
    expect(changes?.map(({ action, blocked }) => [action, blocked])).toEqual([['create', undefined]]);
  });

  test('O3: a token whose policy was deleted is not healthy', async () => {
    const product = products[type];
    const made = await product.addPolicy('doomed');
    const estate = await startEstate(product, { tokens: { ci: { policies: 'doomed' } } });
    await estate.rotate();
    await product.api('DELETE', `/v1/acl/policy/${made?.ID ?? 'doomed'}`);

    expect(await estate.cli()('status')).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/c\/ci +outdated/),
      stderr: expect.stringContaining('It names policy doomed'),
    });
    expect((await estate.sweep()).failures[0]?.message).toMatch(/doomed/);
  });

  test('O3: a dry run shows a new address, and each revocation', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const old = estate.stored();
    await estate.rotate();
    estate.declared.address = products[type].agent.address;

    expect((await estate.sweep({ dryRun: true, ahead: AFTER_GRACE })).changes).toMatchObject([
      {
        action: 'update',
        fields: [
          { field: 'address', before: old.address, after: estate.declared.address },
          { before: 'outdated' },
        ],
      },
      { action: 'delete', fields: [{ before: old.accessor_id }, { before: 'replaced' }] },
    ]);
  });

  test('O4: a stale checkout sweeps and applies nothing, and rotates but delivers nothing', async () => {
    const estate = await startEstate(products[type]);
    await estate.deployRotation();
    estate.deploy('sweep-tokens');
    const old = estate.stored();
    await estate.rotateOnSchedule();
    expect(await estate.cli()('sweep')).toMatchObject({ status: 0, stderr: '' });

    estate.aws.secrets.createSecret({ Name: 'removed' });
    Object.assign(estate.declared.tokens.ci, {
      rotation: { grace: '0s' },
      deliver: { secretsManager: { name: 'removed' } },
    });
    const steward = estate.cli();
    const stderr = expect.stringMatching(/manifest deployed in .* differs from the local one/);
    expect(await steward('sweep')).toMatchObject({ status: 1, stderr });
    expect(await steward('apply', '--yes')).toMatchObject({ status: 1, stderr });
    expect(await steward('rotate', 'c/ci')).toMatchObject({ status: 0, stderr });
    expect(await products[type].works(old.secret_id)).toBe(true);

    expect(await steward('rotate', 'c/ci', '--revoke-old')).toMatchObject({ status: 0, stderr });
    expect(await products[type].works(old.secret_id)).toBe(false);
    expect(() => estate.valueOf('removed')).toThrow(/find/);

    estate.toAws.onCall = (call) => (isInvocation(call) ? awsRefusal('AccessDeniedException', 403) : 'pass');
    expect(await estate.cli({ AWS_ENDPOINT_URL: estate.toAws.address })('sweep')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/cannot tell whether.*Nothing was changed/),
    });
    await steward('sweep', '--force');
    expect(await products[type].works(estate.valueOf('removed'))).toBe(true);
  });
});

test('O4: a caller who may not ask the deployment gets a warning, and the sweep goes on', async () => {
  const estate = await startEstate(products.nomad);
  await estate.rotate();
  await products.nomad.remove(estate.stored().accessor_id);
  estate.toAws.onCall = (call) => (isInvocation(call) ? awsRefusal('AccessDeniedException', 403) : 'pass');

  expect(await estate.cli({ AWS_ENDPOINT_URL: estate.toAws.address })('sweep')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('1 token rotated'),
    stderr: expect.stringMatching(/^Warning: Steward cannot tell whether.*AccessDenied/),
  });
});

test('O4: a sweep gives up soon on a Lambda that is out of reach, and waits for one that is busy', async () => {
  const estate = await startEstate(products.nomad);
  await estate.rotate();
  estate.deploy('sweep-tokens');
  estate.declared.tokens.ci.rotation = { grace: '0s' };
  const steward = estate.cli({ AWS_ENDPOINT_URL: estate.toAws.address });
  const invocations = () => estate.toAws.calls.filter(isInvocation).length;

  estate.toAws.onCall = (call) => (isInvocation(call) ? 'drop' : 'pass');
  expect(await steward('sweep')).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/^Warning: Steward cannot tell whether.*Check the network/),
  });
  expect(invocations()).toBe(2);

  estate.resetProxies();
  estate.toAws.onCall = () => (invocations() <= 3 ? awsRefusal('TooManyRequestsException', 429) : 'pass');
  expect(await steward('sweep')).toMatchObject({ status: 1, stderr: expect.stringMatching(/differs from/) });
});

test('--via with --remote draws a warning, and is left out of the remote commands that status suggests', async () => {
  const estate = await startEstate(products.nomad);
  await estate.rotate();
  await products.nomad.remove(estate.stored().accessor_id);
  estate.deploy('sweep-tokens');

  for (const manifest of [[], ['--name', estate.name]]) {
    const { stdout, stderr } = await estate.cli()(
      'status',
      '--remote',
      '--via=c=http://127.0.0.1:1',
      ...manifest,
    );
    expect(stderr).toMatch(/^Warning: --via has no effect with --remote/);
    expect(stdout).toMatch(/Run: +steward .*--remote/);
    expect(stdout).not.toContain('--via');
  }
});

test('R6: where AWS cannot be read the plan fails, and --remote has the function plan them', async () => {
  const estate = await startEstate(products.nomad);
  estate.toAws.onCall = (call) => (isAwsCall('DescribeSecret')(call) ? awsRefusal() : 'pass');
  const steward = estate.cli({ AWS_ENDPOINT_URL: estate.toAws.address });
  expect(await steward('plan', '--detailed-exitcode')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^Error: c\/ci: .*AccessDenied/),
  });

  estate.deploy('sweep-tokens', { environment: {} });
  expect((await steward('plan', '--remote')).stdout).toContain('+ c: token ci');
});

test('a dry run by a deployment that is too old is refused, and not shown as healthy', async () => {
  const estate = await startEstate(products.nomad);
  const body = { tokens: [], rotated: [], revoked: [], warnings: [], failures: [], manifestDigest: '' };
  estate.toAws.onCall = (call) => (isInvocation(call) ? { status: 200, body } : 'pass');

  expect(await estate.cli({ AWS_ENDPOINT_URL: estate.toAws.address })('status', '--remote')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/runs Steward 0\.1\.0, and this needs .* Deploy again/),
  });
});

test.each([
  ['nomad', { policies: 'a' }, { policies: ['a', 'b'] }, ['policies']],
  ['nomad', { policies: ['a', 'b'] }, { policies: 'a', ttl: '20h' }, ['policies']],
  [
    'nomad',
    { policies: 'a' },
    { roles: 'a', global: true, ttl: '2d' },
    ['global', 'policies', 'roles', 'expirationTtl'],
  ],
  ['nomad', { type: 'management', global: true, ttl: 'never' }, { policies: 'a' }, []],
  ['consul', { policies: 'a', local: true }, { policies: 'A', description: 'x' }, ['local']],
  [
    'consul',
    { policies: 'a' },
    { serviceIdentities: { serviceName: 'web' }, local: true },
    ['policies', 'serviceIdentities'],
  ],
  ['consul', { policies: 'a', namespace: 'team' }, { policies: 'a' }, ['namespace']],
])('O3: on %s, from %j to %j may widen %j, until the rules are read', (type, before, after, widened) => {
  const [was, is] = declaredTokens(
    loadManifest({ name: 'm', clusters: { c: { type, tokens: { before, after } } } }).manifest,
  ).map(declaredTerms);
  const fields = compareTerms(was, is!);

  expect(fields).not.toEqual([]);
  expect(fields.filter(({ widens }) => widens).map(({ field }) => field)).toEqual(widened);
});

test.each([
  ['a Saturday', '2026-12-26T10:00:00Z', '2026-12-28T04:00:00.000Z'],
  ["Monday's slot", '2026-12-28T04:20:00Z', '2026-12-29T04:00:00.000Z'],
  ['that slot by a slow clock', '2026-12-28T03:59:00Z', '2026-12-29T04:00:00.000Z'],
])("a token from %s is next rotated on its schedule's own date", (_, created, next) => {
  const weekdays = rotation.parse({ schedule: 'cron(0 4 ? * MON-FRI *)' });

  expect(new Date(nextRotation(weekdays, Date.parse(created))).toISOString()).toBe(next);
});

test("a sweep from cron rotates at the schedule's next slot, not after its longest gap", async () => {
  const soon = new Date(Date.now() + 2 * HOUR).getUTCHours();
  const hours = [soon, (soon + 4) % 24].toSorted((a, b) => a - b);
  const ci = { policies: 'reader', ttl: 'never', rotation: { schedule: `cron(0 ${hours.join()} * * ? *)` } };
  const estate = await startEstate(products.nomad, { tokens: { ci } });
  await estate.rotate();
  const ahead = Date.parse((await estate.sweep()).tokens[0]!.nextRotationTime!) - Date.now();

  expect(ahead).toBeLessThanOrEqual(2 * HOUR);
  expect(statesIn(await estate.sweep({ ahead }))).toEqual({ 'c/ci': 'due' });
});
