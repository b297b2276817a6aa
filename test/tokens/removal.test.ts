import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/core/clock.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { reportOf } from '../../lib/reconcile/result.ts';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { NIL_TOKEN } from '../../lib/values/token-shape.ts';
import { AFTER_GRACE, awsRefusal, isAwsCall, startEstate, statesIn, WITHIN_GRACE } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const ROOT = { nomad: { type: 'management', global: true }, consul: { policies: 'global-management' } };
const toSecret = (name = 'theirs') => ({ policies: 'reader', deliver: { secretsManager: { name } } });
const outcomesOf = ({ changes }) => changes.map(({ action, outcome }) => `${action} ${outcome}`);

describe.each(TYPES)('on %s', (type) => {
  const product = () => products[type];

  test('R1: the last token ends after the grace that it was minted with, and its secret stays', async () => {
    const ci = { ...ROOT[type], ttl: 'never', rotation: { grace: '2h' } };
    const estate = await startEstate(product(), { tokens: { ci } });
    await estate.rotate();
    const removed = estate.stored();
    estate.declared.tokens = {};
    const steward = estate.cli();
    expect(await steward('plan', '--detailed-exitcode')).toMatchObject({
      status: 2,
      stdout: expect.stringContaining(`c: token ${estate.name}/c/ci`),
    });
    expect(await steward('status', '--all')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('left over'),
    });

    expect(outcomesOf((await estate.deploy('sweep-tokens').invoke({})) as any)).toEqual(['delete waiting']);
    expect(await steward('status', '--all')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('grace runs until'),
    });
    await estate.sweep({ ahead: HOUR + WITHIN_GRACE });
    expect(await product().manages(removed.secret_id)).toBe(true);

    expect((await estate.sweep({ ahead: HOUR + AFTER_GRACE })).revoked).toMatchObject([
      { reason: 'undeclared' },
    ]);
    expect(await product().manages(removed.secret_id)).toBe(false);
    expect(estate.stored()).toEqual(removed);
  });

  test('R2: a token that comes back within its grace is not revoked under its consumers', async () => {
    const estate = await startEstate(product());
    await estate.rotate();
    const [{ tokens }, first] = [estate.declared, estate.stored()];
    estate.declared.tokens = {};
    await estate.sweep({ ahead: -WITHIN_GRACE });
    estate.declared.tokens = tokens;

    expect((await estate.sweep()).rotated).toEqual(['c/ci']);
    await estate.sweep({ ahead: WITHIN_GRACE });
    expect(await product().works(first.secret_id)).toBe(true);
  });

  test('R1: with prune: false a token is left, and that is not healthy', async () => {
    const estate = await startEstate(product(), { prune: false });
    await estate.rotate();
    estate.declared.tokens = {};

    expect(outcomesOf(await estate.sweep({ ahead: 2 * HOUR }))).toEqual(['delete left']);
    expect((await estate.cli()('status', '--all')).status).toBe(1);
    expect(outcomesOf(await estate.sweep({ prune: true }))).toEqual(['delete waiting']);
  });

  test("R3: two manifests of one name, in one account, leave each other's tokens alone", async () => {
    const estate = await startEstate(product());
    await estate.rotate();
    estate.aws.secrets.createSecret({ Name: 'second', SecretString: product().agent.token });
    Object.assign(estate.declared, { credential: { secret: 'second' }, tokens: {} });

    expect(await estate.sweep()).toMatchObject({
      changes: [],
      warnings: [expect.stringMatching(/leaves it alone/)],
    });
  });

  test("R3: a secret or a place that holds another manifest's live token is refused, until it is given up", async () => {
    const estate = await startEstate(product(), { tokens: { ci: { ...toSecret(), secretName: 'shared' } } });
    estate.aws.secrets.createSecret({ Name: 'theirs' });
    await estate.rotate();
    const [first, before] = [
      structuredClone(estate.manifest),
      [estate.valueOf('shared'), estate.valueOf('theirs')],
    ];
    estate.manifest.name = `${estate.name}-2`;
    const refused = expect.stringContaining(`the manifest ${estate.name}`);

    expect((await estate.sweep()).failures).toMatchObject([{ code: 'foreign-secret', message: refused }]);
    expect((await estate.rotate()).failures).toMatchObject([{ code: 'foreign-secret', message: refused }]);
    delete estate.declared.tokens.ci.secretName;
    expect(await estate.cli()('plan')).toMatchObject({ status: 1, stderr: refused });
    expect((await estate.rotate()).failures).toMatchObject([{ code: 'foreign-secret', message: refused }]);
    expect([estate.valueOf('shared'), estate.valueOf('theirs')]).toEqual(before);

    expect((await estate.cli()('rotate', 'c/ci', '--force')).status).toBe(1);
    expect((await estate.cli()('rotate', 'c/ci', '--overwrite')).status).toBe(0);
    Object.assign(estate.manifest, first);
    expect(statesIn(await estate.sweep())).toEqual({ 'c/ci': 'undelivered' });
    expect(estate.valueOf('theirs')).not.toBe(before[1]);
  });

  const narrowReader = {
    reader: { rules: type === 'nomad' ? 'quota { policy = "read" }' : 'keyring = "read"' },
  };

  test.each(['apply --yes --create', 'rotate --all --create', 'sweep'])(
    "R3: `%s` gives no token a policy that is declared, but is someone else's in the cluster",
    async (command) => {
      const estate = await startEstate(product(), { policies: narrowReader });
      estate.aws.secrets.createSecret({ Name: estate.secretOf() });
      const { status, stdout, stderr } = await estate.cli()(...command.split(' '));
      expect(await product().accessors(estate.secretOf())).toEqual([]);
      expect([status, stdout + stderr]).toEqual([1, expect.stringContaining('would get the policy reader')]);
    },
  );

  test("R3: the sweep's function gives no token such a policy", async () => {
    const estate = await startEstate(product(), { tokens: { ci: ROOT[type] } });
    await estate.deployRotation();
    const before = await estate.live();
    Object.assign(estate.declared, { policies: narrowReader, tokens: { ci: { policies: 'reader' } } });
    await expect(estate.deploy('sweep-tokens').invoke({})).rejects.toThrow('would get the policy reader');
    expect(await estate.live()).toEqual(before);
  });

  test('a token that holds such a policy already is still rotated', async () => {
    const estate = await startEstate(product());
    await estate.rotate();
    estate.declared.policies = narrowReader;
    expect(await estate.rotate()).toMatchObject({ rotated: ['c/ci'], failures: [] });
  });

  test('R4: a renamed token works while its place holds it, and for a grace after that', async () => {
    const estate = await startEstate(product(), { tokens: { ci: toSecret() } });
    estate.aws.secrets.createSecret({ Name: 'theirs' });
    await estate.rotate();
    const old = estate.stored();
    estate.declared.tokens = { deploy: toSecret() };
    estate.aws.secrets.deleteSecret({ SecretId: estate.secretOf(), ForceDeleteWithoutRecovery: true });

    for (const ahead of [0, 2 * HOUR]) expect((await estate.sweep({ ahead })).revoked).toEqual([]);
    await estate.rotate();
    for (const ahead of [0, WITHIN_GRACE]) expect((await estate.sweep({ ahead })).revoked).toEqual([]);
    expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toMatchObject([
      { accessorId: old.accessor_id },
    ]);
  });

  test('R4: a late delivery starts a grace, which other writers of the place do not prolong', async () => {
    let ahead = 0;
    const estate = await startEstate(
      product(),
      { tokens: { ci: toSecret() } },
      { now: () => Date.now() + ahead },
    );
    estate.aws.secrets.createSecret({ Name: 'theirs' });
    await estate.rotate();
    const old = estate.stored();
    estate.toAws.onCall = (call) =>
      isAwsCall('PutSecretValue')(call) && call.body.includes('"theirs"') ? awsRefusal() : 'pass';
    await estate.rotate();
    estate.resetProxies();
    const sweepAt = async (time: number) => (await estate.sweep({ ahead: (ahead = time) })).revoked;

    for (const time of [2 * HOUR, 2 * HOUR + MINUTE, 2 * HOUR + WITHIN_GRACE])
      expect(await sweepAt(time)).toEqual([]);
    estate.aws.secrets.putSecretValue({ SecretId: 'theirs', SecretString: `${estate.valueOf('theirs')}\n` });
    expect(await sweepAt(2 * HOUR + AFTER_GRACE)).toMatchObject([{ accessorId: old.accessor_id }]);
  });

  test('the plan names a place that has left `deliver`', async () => {
    const estate = await startEstate(product(), { tokens: { ci: toSecret() } });
    estate.aws.secrets.createSecret({ Name: 'theirs' });
    await estate.rotate();
    delete estate.declared.tokens.ci.deliver;

    expect(await estate.cli()('plan', '--detailed-exitcode')).toMatchObject({
      status: 2,
      stdout: expect.stringMatching(/- deliver: .*theirs/),
      stderr: expect.stringMatching(/no longer delivered to .*theirs.* stops working/),
    });
  });

  test('R6: the credential can be rotated, and is after 30 days if this manifest minted it', async () => {
    const estate = await startEstate(product(), { tokens: {} });
    expect(await estate.sweep({ ahead: 31 * DAY })).toMatchObject({ tokens: [], rotated: [] });
    expect(await estate.cli()('status', '--all')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('never expires'),
    });

    expect((await estate.cli()('rotate', 'c/credential')).status).toBe(0);
    const leaked = estate.stored('credential');
    const sweeper = estate.deploy('sweep-tokens');
    await sweeper.invoke({ rotate: ['c/credential'], revokeOld: true });
    expect(await product().manages(leaked.secret_id)).toBe(false);
    expect(await product().manages(estate.stored('credential').secret_id)).toBe(true);

    const rotatedAfter = async (ahead: number) => (await estate.sweep({ ahead, dryRun: true })).rotated;
    expect([await rotatedAfter(29 * DAY), await rotatedAfter(30 * DAY + MINUTE)]).toEqual([
      [],
      ['c/credential'],
    ]);
    estate.declared.credentialRotation = 'never';
    expect(await rotatedAfter(999 * DAY)).toEqual([]);
  });
});

test('R4: a variable that the sync fills from the secret is a place too', async () => {
  const estate = await startEstate(products.nomad);
  estate.declared.variables = {
    [estate.name]: { items: { t: { secret: estate.secretOf(), field: 'secret_id' } } },
  };
  expect((await estate.cli()('apply', '--yes', '--create')).status).toBe(0);
  const old = estate.stored();
  expect((await products.nomad.api('GET', `/v1/var/${estate.name}`)).Items).toEqual({ t: old.secret_id });
  await estate.rotate();

  expect((await estate.sweep({ ahead: 2 * HOUR })).revoked).toEqual([]);
  await estate.cli()('apply', '--yes');
  expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toMatchObject([
    { accessorId: old.accessor_id },
  ]);
});

test('R4: so is a Consul key, which gets a whole grace', async () => {
  const estate = await startEstate(products.consul);
  estate.declared.keys = { [estate.name]: { value: { secret: estate.secretOf(), field: 'secret_id' } } };
  expect((await estate.cli()('apply', '--yes', '--create')).status).toBe(0);
  const old = estate.stored();
  await estate.rotate();

  expect((await estate.sweep({ ahead: 2 * HOUR })).revoked).toEqual([]);
  const run = estate.run();
  await applyAcl(run, await planAcl(run, {}));
  expect((await estate.sweep({ ahead: 2 * HOUR })).revoked).toEqual([]);
  expect((await estate.sweep({ ahead: 2 * HOUR + AFTER_GRACE })).revoked).toMatchObject([
    { accessorId: old.accessor_id },
  ]);
});

test('R4: so is one that it fills from a parameter which the token is delivered to, and neither writes again', async () => {
  const estate = await startEstate(products.nomad);
  const Name = `/${estate.name}/token`;
  vi.stubEnv('AWS_ENDPOINT_URL_SSM', estate.toAws.address);
  onTestFinished(() => void vi.unstubAllEnvs());
  estate.aws.parameters.putParameter({ Name, Type: 'SecureString', Value: NIL_TOKEN });
  for (const token of Object.values<any>(estate.declared.tokens))
    token.deliver = [{ ssmParameter: { name: Name } }];
  estate.declared.variables = { [estate.name]: { items: { t: { parameter: Name } } } };
  async function sync() {
    const run = estate.run();
    return reportOf(await applyAcl(run, await planAcl(run, {}))).changes.length;
  }
  await estate.rotate();
  await sync();
  const old = estate.stored();
  await estate.rotate();

  expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toEqual([]);
  const { Version } = estate.aws.parameters.getParameter({ Name }).Parameter;
  expect([await sync(), await sync()]).toEqual([1, 0]);
  expect((await estate.sweep({ ahead: 2 * AFTER_GRACE })).revoked).toMatchObject([
    { accessorId: old.accessor_id },
  ]);
  expect(estate.aws.parameters.getParameter({ Name }).Parameter.Version).toBe(Version);
});

test("the run that first replaces a person's credential does not advise deleting the new one", async () => {
  const estate = await startEstate(products.nomad, { tokens: {} });
  const { rotated, warnings } = await estate.sweep({ rotate: ['c/credential'] });

  expect([rotated, warnings]).toEqual([['c/credential'], []]);
});

test("the credential that init mints with a person's token is this manifest's to rotate", async () => {
  const estate = await startEstate(products.nomad, { tokens: {} });
  await estate.init({ token: new Sensitive(products.nomad.agent.token) });

  expect((await estate.sweep({ ahead: 31 * DAY, dryRun: true })).rotated).toEqual(['c/credential']);
});

test.each([
  ['an API key', () => 'sk-live-123', 'unusable-secret'],
  ['a header', () => `Bearer ${products.nomad.agent.token}`, 'unusable-secret'],
  ["another cluster's token", () => products.consul.agent.token, 'foreign-secret'],
])('R3: an item that holds %s is not delivered over', async (_, value, code) => {
  const estate = await startEstate(products.nomad);
  estate.declared.tokens.ci.deliver = { nomadVariable: { path: estate.name } };
  await products.nomad.api('PUT', `/v1/var/${estate.name}`, { Items: { token: value() } });

  expect((await estate.rotate()).failures).toMatchObject([{ code }]);
  expect((await estate.sweep()).failures).toMatchObject([{ code: 'blocked' }]);
  expect((await products.nomad.api('GET', `/v1/var/${estate.name}`)).Items).toEqual({ token: value() });
});

test('a manifest that is half written stops the function, until a person confirms it', async () => {
  const tokens = Object.fromEntries('abcdef'.split('').map((key) => [key, { policies: 'reader' }]));
  const estate = await startEstate(products.nomad, { tokens });
  await estate.rotate();
  estate.declared.tokens = {};

  await expect(estate.deploy('sweep-tokens').invoke({})).rejects.toThrow(
    /would remove 6 of the 6.*steward apply/,
  );
  const { status, stdout } = await estate.cli()('apply', '--yes', '--remote', '--only', 'tokens');
  expect([status, stdout]).toEqual([0, expect.stringContaining('6 waiting')]);
});
