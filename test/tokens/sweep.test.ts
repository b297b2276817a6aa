import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { AFTER_GRACE, awsRefusal, isAwsCall, isMint, startEstate, statesIn, WITHIN_GRACE } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const tokensNamed = (...keys: string[]) =>
  Object.fromEntries(keys.map((key) => [key, { policies: ['reader'] }]));

/** An estate whose token was rotated twice. */
async function afterTwoRotations(type, cluster = {}) {
  const estate = await startEstate(products[type], cluster);
  await estate.rotate();
  const old = estate.stored();
  await estate.rotate();
  estate.resetProxies();
  return { estate, old, fresh: estate.stored() };
}

describe.each(TYPES)('on %s', (type) => {
  test('T2: a replaced token works through its grace, and the first sweep after it revokes it', async () => {
    const { estate, old, fresh } = await afterTwoRotations(type);
    expect((await estate.sweep({ ahead: WITHIN_GRACE })).revoked).toEqual([]);
    expect(await products[type].works(old.secret_id)).toBe(true);

    const { revoked, events } = await estate.sweep({ ahead: AFTER_GRACE });
    expect(revoked).toMatchObject([{ token: 'ci', accessorId: old.accessor_id, reason: 'replaced' }]);
    expect(events).toEqual([{ type: 'Token Revoked', detail: revoked[0] }]);
    expect(await products[type].works(old.secret_id)).toBe(false);
    expect(await products[type].works(fresh.secret_id)).toBe(true);
  });

  test("T2: the grace counts from when a token stopped being current, not from its successor's minting", async () => {
    let ahead = 0;
    const estate = await startEstate(products[type], {}, { now: () => Date.now() + ahead });
    await estate.rotate();
    const old = estate.stored();
    ahead = 9 * MINUTE;
    await estate.rotate();

    await estate.sweep({ ahead: AFTER_GRACE });
    expect(await products[type].works(old.secret_id)).toBe(true);
    await estate.sweep({ ahead: AFTER_GRACE + ahead });
    expect(await products[type].works(old.secret_id)).toBe(false);
  });

  test('`revokeOld` skips the grace', async () => {
    const { estate, old, fresh } = await afterTwoRotations(type);
    const { revoked } = await estate.rotate('ci', { revokeOld: true });

    expect(revoked.map(({ accessorId }) => accessorId).toSorted()).toEqual(
      [old.accessor_id, fresh.accessor_id].toSorted(),
    );
    expect(await estate.live()).toEqual([estate.stored().accessor_id]);
  });

  test('`revokeOld` lists the cluster once, however many tokens there are', async () => {
    const { estate } = await afterTwoRotations(type, { tokens: tokensNamed('ci', 'a', 'b') });

    expect((await estate.rotate(undefined, { revokeOld: true })).revoked).toHaveLength(6);
    expect(estate.toCluster.calls.filter(({ path }) => path.startsWith('/v1/acl/tokens'))).toHaveLength(1);
  });

  test('T3: a token that was minted and never stored is revoked once nothing can publish it', async () => {
    const { estate } = await afterTwoRotations(type);
    estate.toAws.onCall = (call) => (isAwsCall('PutSecretValue')(call) ? awsRefusal() : 'pass');
    await estate.rotate();

    expect((await estate.sweep({ ahead: 14 * MINUTE })).revoked).toEqual([]);
    expect((await estate.sweep({ ahead: 16 * MINUTE })).revoked).toMatchObject([{ reason: 'stray' }]);
    expect(await estate.live()).toHaveLength(2);
  });

  test.each(['account', 'region'])(
    'T4: tokens of a manifest of the same name in another %s are left alone',
    async (where) => {
      const { estate } = await afterTwoRotations(type);
      const [account, region] =
        where === 'account' ? ['999999999999', 'us-east-1'] : [undefined, 'eu-west-1'];
      const twin = await startEstate(
        products[type],
        { tokens: tokensNamed('ci', 'other') },
        { name: estate.name, account, region },
      );
      await twin.rotate();

      expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toHaveLength(1);
      for (const key of ['ci', 'other'])
        expect(await products[type].works(twin.stored(key).secret_id)).toBe(true);
    },
  );

  test('T4: nothing is revoked on a dead credential, an unreadable secret or a dead current token', async () => {
    const { estate, old, fresh } = await afterTwoRotations(type);
    const { credential } = estate.declared;
    estate.declared.credential = '00000000-1111-2222-3333-444444444444';
    const withDeadCredential = await estate.sweep({ ahead: AFTER_GRACE });
    expect(withDeadCredential.failures).toMatchObject([{ subject: 'c', code: 'denied' }]);
    expect(statesIn(withDeadCredential)).toEqual({ 'c/ci': 'unknown' });

    estate.declared.credential = credential;
    estate.toAws.onCall = (call) =>
      isAwsCall('GetSecretValue')(call) && call.body.includes('c/ci') ? awsRefusal() : 'pass';
    expect((await estate.sweep({ ahead: AFTER_GRACE })).failures).toMatchObject([{ subject: 'c/ci' }]);

    estate.resetProxies();
    await products[type].remove(fresh.accessor_id);
    expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toEqual([]);
    expect(await products[type].works(old.secret_id)).toBe(true);
  });

  test('T4: a stale description of the secret gets nothing revoked', async () => {
    const { estate } = await afterTwoRotations(type);
    const stale = structuredClone(estate.describe());
    await estate.rotate();
    estate.aws.intercept = ({ action }) => action.endsWith('DescribeSecret') && stale;

    expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toEqual([]);
    expect(await estate.live()).toHaveLength(3);
  });

  test('T5: a token that was deleted is replaced under the same ARN', async () => {
    const { estate, fresh } = await afterTwoRotations(type);
    const { ARN } = estate.describe();
    await products[type].remove(fresh.accessor_id);
    const summary = await estate.sweep();

    expect([statesIn(summary), summary.rotated]).toEqual([{ 'c/ci': 'dead' }, ['c/ci']]);
    expect(await products[type].works(estate.stored().secret_id)).toBe(true);
    expect(estate.describe().ARN).toBe(ARN);
  });

  test.each([{ roles: [`added`] }, { ttl: '23h' }, { ttl: 'never' }])(
    'T5: a token is replaced when its declaration gains %j',
    async (change) => {
      await products[type].addRole('added').catch(() => undefined);
      const { estate } = await afterTwoRotations(type);
      Object.assign(estate.declared.tokens.ci, change);

      expect(await estate.sweep()).toMatchObject({ tokens: [{ state: 'outdated' }], rotated: ['c/ci'] });
      expect(await estate.sweep()).toMatchObject({ tokens: [{ state: 'healthy' }], rotated: [] });
    },
  );

  test('T5: a token whose role was deleted and made again gets its rights back', async () => {
    const product = products[type];
    const { ID } = await product.addRole('remade');
    const { estate, fresh } = await afterTwoRotations(type, { tokens: { ci: { roles: 'remade' } } });
    await product.api('DELETE', `/v1/acl/role/${ID}`);
    await product.addRole('remade');
    expect(await product.works(fresh.secret_id)).toBe(false);

    expect(await estate.sweep()).toMatchObject({ tokens: [{ state: 'outdated' }], rotated: ['c/ci'] });
    expect(await product.works(estate.stored().secret_id)).toBe(true);
  });

  test('T5: a stranded AWSPENDING, whose token is gone, is cleared with no label edited by hand', async () => {
    let behind = 0;
    const estate = await startEstate(products[type], {}, { now: () => Date.now() - behind });
    behind = 20 * MINUTE;
    await estate.deployRotation();
    estate.toAws.onCall = (call) => (isAwsCall('UpdateSecretVersionStage')(call) ? awsRefusal() : 'pass');
    await estate.rotateOnSchedule();
    const [before, pending] = [estate.stored(), estate.stored('ci', 'AWSPENDING')];
    await products[type].remove(pending.accessor_id);
    estate.resetProxies();

    expect(await estate.deploy('sweep-tokens').invoke({})).toMatchObject({
      tokens: [{ state: 'stuck' }],
      rotated: ['c/ci'],
    });
    expect([before.accessor_id, pending.accessor_id]).not.toContain(estate.stored().accessor_id);
    expect(await products[type].works(estate.stored().secret_id)).toBe(true);
  });

  test('a declared token whose secret is gone is a failure, and keeps working', async () => {
    const { estate, fresh } = await afterTwoRotations(type);
    estate.aws.secrets.deleteSecret({ SecretId: estate.secretOf(), ForceDeleteWithoutRecovery: true });

    expect(await estate.sweep({ ahead: AFTER_GRACE })).toMatchObject({
      tokens: [{ state: 'missing', healthy: false }],
      failures: [{ code: 'missing-secret' }],
    });
    expect(await products[type].works(fresh.secret_id)).toBe(true);
  });

  test('with nothing to do, a sweep lists once, describes each secret once, reads no token and writes nothing', async () => {
    const keys = ['a', 'b', 'c', 'd', 'e'];
    const estate = await startEstate(products[type], { tokens: tokensNamed(...keys) });
    await estate.deployRotation();
    estate.resetProxies();
    await estate.deploy('sweep-tokens').invoke({});

    const calls = estate.toCluster.calls.map(({ method, path }) => `${method} ${path.split('?')[0]}`);
    // Nomad's roles are listed too if another test's token has one.
    expect(calls.filter((call) => call !== 'GET /v1/acl/roles')).toEqual([
      'GET /v1/acl/tokens',
      ...(type === 'nomad' ? ['GET /v1/acl/policies'] : []),
    ]);
    expect(
      estate.toAws.calls.map(({ target, body }) => `${target} ${JSON.parse(body).SecretId}`).toSorted(),
    ).toEqual([
      ...keys.map((key) => `secretsmanager.DescribeSecret ${estate.secretOf(key)}`),
      `secretsmanager.GetSecretValue ${estate.secretOf('credential')}`,
    ]);
  });
});

test('T4: a clone of a Consul token, which copies its description, is left alone', async () => {
  const { estate, old } = await afterTwoRotations('consul');
  const clone = await products.consul.api('PUT', `/v1/acl/token/${old.accessor_id}/clone`, {});

  expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toHaveLength(1);
  expect(await products.consul.works(clone.SecretID)).toBe(true);
});

test('T4: a token that a person moved AWSCURRENT back to is kept', async () => {
  const { estate, old } = await afterTwoRotations('nomad');
  const versionOf = (VersionStage) =>
    estate.aws.secrets.getSecretValue({ SecretId: estate.secretOf(), VersionStage }).VersionId;
  estate.aws.secrets.updateSecretVersionStage({
    SecretId: estate.secretOf(),
    VersionStage: 'AWSCURRENT',
    RemoveFromVersionId: versionOf('AWSCURRENT'),
    MoveToVersionId: versionOf('AWSPREVIOUS'),
  });
  await estate.sweep({ ahead: AFTER_GRACE });

  expect(await products.nomad.works(old.secret_id)).toBe(true);
});

test.each([
  [7 * HOUR, 'healthy', []],
  [8.5 * HOUR, 'due', ['c/ci']],
  [9.5 * HOUR, 'overdue', ['c/ci']],
  [22.5 * HOUR, 'expiring', ['c/ci']],
  [24.5 * HOUR, 'dead', ['c/ci']],
])('T5: after %i ms a token is %s, and a dry run only says so', async (ahead, state, rotated) => {
  const { estate } = await afterTwoRotations('nomad');

  expect(await estate.sweep({ ahead, dryRun: true })).toMatchObject({
    tokens: [{ state }],
    rotated,
    events: [],
  });
  expect(estate.toCluster.calls.filter(({ method }) => method !== 'GET')).toEqual([]);
  expect(estate.toAws.calls.filter(({ target }) => !/Describe|Get/.test(target!))).toEqual([]);
});

describe('the sweep-tokens function', () => {
  test('takes every example as it is pasted into the console', async () => {
    const estate = await startEstate(products.nomad);
    estate.manifest.clusters = { apps: estate.declared };
    await estate.deployRotation();
    const sweeper = estate.deploy('sweep-tokens');
    const summaries = {};
    for (const file of readdirSync(packagePath('events/examples')).filter((name) =>
      name.startsWith('sweep-tokens.'),
    ))
      summaries[file] = await sweeper.invoke(
        JSON.parse(readFileSync(packagePath('events/examples', file), 'utf8')),
      );

    expect(summaries).toEqual({
      'sweep-tokens.by-hand.json': expect.objectContaining({ dryRun: false, rotated: [] }),
      'sweep-tokens.dry-run.json': expect.objectContaining({ dryRun: true }),
      'sweep-tokens.leak.json': expect.objectContaining({
        rotated: ['apps/ci'],
        revoked: [expect.anything()],
      }),
    });
  });

  test('rotates on request through Secrets Manager, and never writes a value itself', async () => {
    const estate = await startEstate(products.nomad);
    await estate.deployRotation();
    const [before, sweeper] = [estate.stored(), estate.deploy('sweep-tokens')];

    expect(await sweeper.invoke({ rotate: ['c/ci'], revokeOld: true })).toMatchObject({ rotated: ['c/ci'] });
    expect(await products.nomad.works(before.secret_id)).toBe(false);
    const writers = estate.aws.calls
      .filter(({ action }) => action.endsWith('PutSecretValue'))
      .map(({ caller }) => caller);
    expect(new Set(writers)).toEqual(new Set([`steward-${estate.name}-rotate-token`]));
  });

  test.each([
    [{ dryrun: true }, /Unrecognized key: "dryrun"/],
    [{ rotate: ['c/cj'] }, /no token "c\/cj". Did you mean "c\/ci"/],
    [{ cluster: 'd' }, /no cluster "d"/],
  ])('refuses %j before it calls anything', async (request, message) => {
    const estate = await startEstate(products.nomad);

    await expect(estate.deploy('sweep-tokens').invoke(request)).rejects.toThrow(message);
    expect([...estate.toAws.calls, ...estate.toCluster.calls]).toEqual([]);
  });

  test('S2: one bad token and one bad cluster stop no other, and the run fails naming both', async () => {
    const estate = await startEstate(products.nomad, { tokens: tokensNamed('bad', 'good') });
    await estate.deployRotation();
    for (const key of ['bad', 'good']) await products.nomad.remove(estate.stored(key).accessor_id);
    estate.aws.secrets.deleteSecret({ SecretId: estate.secretOf('bad') });
    estate.manifest.clusters.mesh = {
      ...estate.declared,
      type: 'consul',
      address: products.consul.agent.address,
      tokens: {},
    };
    const sweeper = estate.deploy('sweep-tokens');

    await expect(sweeper.invoke({})).rejects.toThrow(/2 failed.\nc\/bad: .*deletion.*\nmesh: .*403/);
    expect(await products.nomad.works(estate.stored('good').secret_id)).toBe(true);
  });
});

test('S3: what a deadline cuts off is reported, and the next run reaches it', async () => {
  const keys = Array.from({ length: 30 }, (_, index) => `t${index}`);
  const estate = await startEstate(products.nomad, { tokens: tokensNamed(...keys) });
  await estate.rotate();
  for (const key of keys) await products.nomad.remove(estate.stored(key).accessor_id);
  estate.toCluster.onCall = (call) => (isMint(call) ? new Promise(() => undefined) : 'pass');
  const { failures } = await estate.sweep({ timeLimit: 8000 });
  expect(failures.length).toBeGreaterThanOrEqual(1);
  expect(new Set(failures.map(({ code }) => code))).toEqual(new Set(['deadline']));

  estate.resetProxies();
  expect((await estate.sweep()).rotated).toHaveLength(30);
});
