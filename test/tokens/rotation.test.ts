import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/core/clock.ts';
import { PLACEHOLDER } from '../../lib/values/stored-token.ts';
import { hastyClock } from '../support/steward.ts';
import { awsRefusal, isAwsCall, isMint, startEstate } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const isSelf = ({ path }) => path === '/v1/acl/token/self';
const typesOf = (events) => events.map(({ DetailType }) => DetailType);
const UNKNOWN = { nomad: 'Permission denied', consul: 'ACL not found' };

describe.each(TYPES)('on %s', (type) => {
  test('the secret holds the token, its address and the expiry that the server gave', async () => {
    const estate = await startEstate(products[type]);
    await estate.deployRotation();
    const stored = estate.stored();
    const token = await products[type].api('GET', '/v1/acl/token/self', undefined, stored.secret_id);

    expect(stored).toMatchObject({
      format: 1,
      accessor_id: token.AccessorID,
      address: estate.declared.address,
      expiration_time: new Date(token.ExpirationTime).toISOString(),
    });
    expect(Date.parse(stored.expiration_time) - Date.parse(stored.create_time)).toBe(24 * HOUR);
    expect(typesOf(estate.aws.events)).toEqual(['Token Rotated']);
    expect(estate.aws.events[0]?.Detail).toMatchObject({
      steward: estate.name,
      cluster: 'c',
      token: 'ci',
      accessorId: token.AccessorID,
    });
  });

  test('one rotation makes at most 12 calls to Secrets Manager, and 4 and one for each grant to the cluster', async () => {
    await products[type].addRole('counted');
    const estate = await startEstate(products[type], {
      tokens: { ci: { policies: ['reader'], roles: ['counted'] } },
      credentialRotation: {},
    });
    await estate.deployRotation();
    for (const [key, grants] of [
      ['ci', 2],
      ['credential', 0],
    ] as const) {
      const before = estate.stored(key).accessor_id;
      estate.resetProxies();
      await estate.rotateOnSchedule(key);

      expect(estate.stored(key).accessor_id).not.toBe(before);
      expect(
        estate.toAws.calls.filter(({ target }) => target?.startsWith('secrets')).length,
      ).toBeLessThanOrEqual(12);
      expect(estate.toCluster.calls.length).toBeLessThanOrEqual(4 + grants);
    }
  });

  test.each(['policies', 'roles'])(
    'T1: a misspelt name in %s fails, is named, and changes nothing',
    async (key) => {
      const estate = await startEstate(products[type]);
      await estate.rotate();
      const before = estate.stored();
      estate.declared.tokens.ci = { [key]: ['raeder'] };
      const { failures, events } = await estate.rotate();

      expect(failures[0]?.message).toMatch(/raeder.*Correct its name/);
      expect(events).toMatchObject([{ type: 'Token Rotation Failed', detail: { step: 'createSecret' } }]);
      expect(estate.stored()).toEqual(before);
      expect(await estate.live()).toEqual([before.accessor_id]);
    },
  );

  test('T1: a token with other grants than declared is never published', async () => {
    const product = products[type];
    await product.addPolicy('wider');
    const estate = await startEstate(product);
    await estate.rotate();
    const before = estate.stored();
    estate.toCluster.onCall = async (call) => {
      if (!isMint(call)) return 'pass';
      const body = JSON.parse(call.body.replace('"reader"', '"wider"'));
      return { status: 200, body: await product.api(call.method, call.path, body) };
    };

    expect((await estate.rotate()).failures[0]?.message).toMatch(/policy wider.*policy reader.* is declared/);
    expect(estate.stored()).toEqual(before);
  });

  test('T1: an answer about some other token does not pass for a login', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const before = estate.stored();
    const body = await products[type].api('GET', '/v1/acl/token/self', undefined, before.secret_id);
    estate.toCluster.onCall = (call) => (isSelf(call) ? { status: 200, body } : 'pass');

    expect((await estate.rotate()).failures[0]?.message).toMatch(/is refused by the cluster/);
    expect(estate.stored()).toEqual(before);
  });

  test('a token that a lagging server refuses for 35 s is published once it works', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const [before, clock] = [estate.stored(), hastyClock()];
    const [start, currents] = [clock.now(), new Set()];
    estate.toCluster.onCall = (call) => {
      currents.add(estate.stored().accessor_id);
      return isSelf(call) && clock.now() < start + 35 * SECOND
        ? { status: 403, body: UNKNOWN[type] }
        : 'pass';
    };

    expect((await estate.rotate('ci', { clock })).rotated).toEqual(['c/ci']);
    expect([...currents]).toEqual([before.accessor_id]);
    expect(estate.stored().accessor_id).not.toBe(before.accessor_id);
  });

  test('a TTL over the cap gets an error that says so', async () => {
    const estate = await startEstate(products[type], { tokens: { ci: { policies: 'reader', ttl: '30d' } } });
    const remedy = { nomad: /token_max_expiration_ttl/, consul: /Consul before 1.16 caps the TTL at 24h/ };

    expect((await estate.rotate()).failures[0]?.message).toMatch(remedy[type]);
    expect(estate.stored()).toEqual(JSON.parse(PLACEHOLDER));
  });

  test.each([
    ['no version', {}],
    ['an empty object', { SecretString: '{}' }],
  ])('the first rotation works on a secret with %s', async (_, value) => {
    const estate = await startEstate(products[type]);
    estate.aws.secrets.createSecret({ Name: estate.secretOf(), ...value });
    await estate.rotateOnSchedule('ci', { RotationLambdaARN: estate.deploy('rotate-token').arn });

    expect(await products[type].works(estate.stored().secret_id)).toBe(true);
    expect(typesOf(estate.aws.events)).toEqual(['Token Rotated']);
  });

  test('a stale read of the pending version leaves no extra token', async () => {
    const estate = await startEstate(products[type]);
    const rotator = await estate.deployRotation();
    const before = estate.stored();
    const faults = { lost: 0, stale: 0 };
    estate.toAws.onCall = async (call) => {
      if (isAwsCall('PutSecretValue')(call) && faults.lost++ === 0)
        return rotator.kill().then(() => 'lose' as const);
      const isStale = faults.lost > 0 && call.body.includes('"VersionId"') && faults.stale++ < 2;
      return isStale ? awsRefusal('ResourceNotFoundException') : 'pass';
    };
    await estate.rotateOnSchedule();

    expect(estate.toCluster.calls.filter(isMint)).toHaveLength(3);
    expect((await estate.live()).toSorted()).toEqual(
      [before.accessor_id, estate.stored().accessor_id].toSorted(),
    );
  });

  test('S1: no token shows in a log, event, error or return value, whichever call echoes it', async () => {
    const product = products[type];
    const canaries = { header: randomUUID(), password: randomUUID() };
    const estate = await startEstate(product, {
      headers: { 'X-Key': { secret: 'canaries', field: 'header' } },
    });
    estate.aws.secrets.createSecret({ Name: 'canaries', SecretString: JSON.stringify(canaries) });
    estate.declared.tokens.ci.rotation = { grace: '0s' };
    const environment = {
      AWS_ENDPOINT_URL: estate.toAws.address,
      POWERTOOLS_LOG_LEVEL: 'DEBUG',
      POWERTOOLS_LOGGER_LOG_EVENT: 'true',
    };
    const [rotator, sweeper] = [
      await estate.deployRotation({ environment }),
      estate.deploy('sweep-tokens', { environment }),
    ];
    const outcomes: unknown[] = [];
    for (let position = 0; position < 4; position++) {
      estate.toCluster.onCall = (call, index) =>
        index === position
          ? { status: 500, body: `echo ${call.body} ${JSON.stringify(call.headers)}` }
          : 'pass';
      estate.toCluster.calls.length = 0;
      await estate.rotateOnSchedule();
      estate.toCluster.calls.length = 0;
      outcomes.push(await sweeper.run({}));
    }
    estate.resetProxies();
    outcomes.push(
      await sweeper.run({}),
      await rotator.run({ Step: 'unknown', RotationToken: canaries.password }),
    );

    const puts = estate.aws.calls
      .filter(({ action }) => action.endsWith('PutSecretValue'))
      .map(({ input }) => input);
    const secrets = puts.flatMap((put: any) => [JSON.parse(put.SecretString).secret_id, put.RotationToken]);
    const output = JSON.stringify([rotator.logs, sweeper.logs, estate.aws.events, outcomes]);
    expect(output).toMatch(/echo .*\(sensitive\)/);
    expect(typesOf(estate.aws.events)).toEqual(
      expect.arrayContaining(['Token Revoked', 'Token Rotation Failed']),
    );
    expect(secrets).toEqual(Array.from({ length: 10 }, () => expect.any(String)));
    for (const secret of [...secrets, ...Object.values(canaries), product.agent.token])
      expect(output).not.toContain(secret);
  });
});

describe('every field of a token', () => {
  async function minted(type, ci) {
    const estate = await startEstate(products[type], { tokens: { ci } });
    expect((await estate.rotate()).failures).toEqual([]);
    expect((await estate.sweep()).tokens).toMatchObject([{ state: 'healthy' }]);
    return products[type].api('GET', `/v1/acl/token/${estate.stored().accessor_id}`);
  }

  test('reaches Nomad', async () => {
    const { ID } = await products.nomad.addRole('fields');
    const client = await minted('nomad', {
      policies: ['reader', 'reader'],
      roles: 'fields',
      global: true,
      ttl: '20h',
    });
    expect(client).toMatchObject({ Type: 'client', Roles: [{ ID }], Global: true, ExpirationTTL: '20h0m0s' });
    const management = await minted('nomad', { type: 'management', ttl: 'never' });
    expect(management).toMatchObject({ Type: 'management', Global: false, ExpirationTime: null });
  });

  test('reaches Consul', async () => {
    await products.consul.addRole('fields');
    const serviceIdentities = [{ serviceName: 'web', datacenters: ['dc1'] }, { serviceName: 'api' }];
    const token = await minted('consul', {
      description: 'Web [tier]',
      policies: 'READER',
      roles: 'fields',
      serviceIdentities,
    });
    expect(token).toMatchObject({
      Description: expect.stringMatching(/^Web \[tier\] \[steward\/1 /),
      Policies: [{ Name: 'reader' }],
      Roles: [{ Name: 'fields' }],
      ServiceIdentities: [{ ServiceName: 'api' }, { ServiceName: 'web', Datacenters: ['dc1'] }],
    });
    const local = await minted('consul', { policies: 'reader', local: true, ttl: 'never' });
    expect(local.Local).toBe(true);
    expect(local).not.toHaveProperty('ExpirationTime');
  });

  test.each([
    [
      { nodeIdentities: { nodeName: 'web-1', datacenter: 'dc1' } },
      /NodeIdentities, which needs Consul 1.8.1/,
    ],
    [{ templatedPolicies: { templateName: 'builtin/dns' } }, /TemplatedPolicies, which needs Consul 1.17/],
    [{ namespace: 'team' }, /Consul Enterprise/],
    [{ partition: 'east' }, /Partition, which needs Consul Enterprise/],
  ])('that Consul is too old for is named: %j', async (field, message) => {
    const estate = await startEstate(products.consul, { tokens: { ci: { policies: 'reader', ...field } } });
    expect((await estate.rotate()).failures[0]?.message).toMatch(message);
  });

  test('fits in a Nomad name with the longest names that a manifest allows', async () => {
    const ci = { policies: 'reader', secretName: 's'.repeat(100) };
    const estate = await startEstate(
      products.nomad,
      { tokens: { ci } },
      { name: 'n'.repeat(32), region: 'ap-southeast-7' },
    );
    expect((await estate.rotate()).rotated).toEqual(['c/ci']);
  });
});

describe("Secrets Manager's protocol", () => {
  test('each step can be repeated after the rotation is done, and changes nothing', async () => {
    const estate = await startEstate(products.nomad);
    const rotator = await estate.deployRotation();
    const { ARN, VersionId } = estate.aws.secrets.getSecretValue({ SecretId: estate.secretOf() });
    const before = estate.describe();
    for (const Step of ['createSecret', 'setSecret', 'testSecret', 'finishSecret'])
      await rotator.invoke({ Step, SecretId: ARN, ClientRequestToken: VersionId });

    expect(estate.describe()).toEqual(before);
    expect(await estate.live()).toHaveLength(1);
  });

  test('`RotateImmediately: false` passes, and mints nothing', async () => {
    const estate = await startEstate(products.nomad);
    await estate.deployRotation();
    await estate.rotateOnSchedule('ci', { RotateImmediately: false });

    expect(typesOf(estate.aws.events)).toEqual(['Token Rotated']);
    expect(await estate.live()).toHaveLength(1);
  });

  test('a secret that the manifest does not declare is refused', async () => {
    const estate = await startEstate(products.nomad);
    const { ARN } = estate.aws.secrets.createSecret({ Name: 'database', SecretString: 'password' });
    const event = { Step: 'createSecret', SecretId: ARN, ClientRequestToken: randomUUID() };

    await expect(estate.deploy('rotate-token').invoke(event)).rejects.toThrow(
      /no token with the secret "database"/,
    );
    expect(estate.toCluster.calls).toEqual([]);
  });

  test('T1: a token that waited over ten minutes is given up, so that no sweep can race its publishing', async () => {
    const estate = await startEstate(products.nomad);
    await estate.rotate();
    const before = estate.stored();

    expect((await estate.rotate('ci', { ahead: 11 * MINUTE })).failures).toMatchObject([
      { code: 'abandoned' },
    ]);
    expect(estate.stored()).toEqual(before);
    expect(Object.values(estate.describe().VersionIdsToStages!).flat()).not.toContain('AWSPENDING');
  });

  test('T1: so is one that passed its test in time, and then waited', async () => {
    const estate = await startEstate(products.nomad);
    await estate.rotate();
    const before = estate.stored();
    const clock = hastyClock();
    estate.resetProxies();
    estate.toCluster.onCall = async (call) => {
      if (isSelf(call) && estate.toCluster.calls.some(isMint))
        await clock.sleep(11 * MINUTE, new AbortController().signal);
      return 'pass';
    };

    expect((await estate.rotate('ci', { clock })).failures).toMatchObject([{ code: 'abandoned' }]);
    expect(estate.stored()).toEqual(before);
  });

  test('S3: a cluster that never answers is named before the function times out', async () => {
    const estate = await startEstate(products.nomad);
    estate.toCluster.onCall = (_, index) => (index === 0 ? new Promise(() => undefined) : 'pass');
    const rotator = await estate.deployRotation({ timeoutSeconds: 9 });

    expect(estate.aws.events[0]?.Detail.error).toMatchObject({
      code: 'deadline',
      message: expect.stringContaining(`GET ${estate.declared.address}/v1/acl/policy/reader`),
    });
    expect(rotator.logs.join()).toContain('"TokenRotationFailed":1');
  });
});
