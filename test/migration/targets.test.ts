import { randomUUID } from 'node:crypto';
import {
  DescribeParametersCommand,
  GetParameterCommand,
  PutParameterCommand,
  SSMClient,
} from '@aws-sdk/client-ssm';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startMoto } from '../support/moto.ts';
import { startProxy } from '../support/proxy.ts';
import { AFTER_GRACE, awsRefusal, isAwsCall, startEstate, statesIn, type Estate } from '../tokens/estate.ts';
import { useProducts } from '../tokens/products.ts';

const products = useProducts();
const OLD = '00000000-0000-0000-0000-000000000000';

const delivering = (deliver, type = 'nomad') =>
  startEstate(products[type], { tokens: { ci: { policies: 'reader', deliver } } });
const valueOf = ({ aws }: Estate, SecretId = 'theirs') =>
  aws.secrets.getSecretValue({ SecretId }).SecretString;
const isTheirs = (operation: string) => (call) =>
  isAwsCall(operation)(call) && call.body.includes('"theirs"');

async function deliveringToSecret(SecretString, field?, type?) {
  const estate = await delivering({ secretsManager: { name: 'theirs', field } }, type);
  estate.aws.secrets.createSecret({ Name: 'theirs', SecretString });
  return estate;
}

describe('a secret', () => {
  test.each([
    ['a bare token', undefined, OLD, 'NEW'],
    ['a bare token with a line break', undefined, `${OLD.toUpperCase()}\r\n`, 'NEW\r\n'],
    ['no value', undefined, undefined, 'NEW'],
    ['no value, for a field', 't', undefined, '{"t": "NEW"}'],
    [
      'odd JSON',
      't',
      '\uFEFF{ "id" :12345678901234567890123,\r\n\t"t":"" , "in": {"t":"$&"}, "e":"\\u00e9"}\n',
      '\uFEFF{ "id" :12345678901234567890123,\r\n\t"t":"NEW" , "in": {"t":"$&"}, "e":"\\u00e9"}\n',
    ],
    ['a field named __proto__', '__proto__', '{"__proto__":""}', '{"__proto__":"NEW"}'],
    ['JSON without the field', 'a.b', '{"a": {"b": 1.0}}', '{"a": {"b": 1.0},"a.b": "NEW"}'],
  ])('M1: that holds %s keeps its shape, byte for byte', async (_, field, before, after) => {
    const estate = await deliveringToSecret(before, field);
    expect((await estate.rotate()).failures).toEqual([]);
    expect(valueOf(estate)).toBe(after.replace('NEW', estate.stored().secret_id));

    estate.resetProxies();
    expect(statesIn(await estate.sweep())).toEqual({ 'c/ci': 'healthy' });
    expect(estate.toAws.calls.filter(isTheirs('PutSecretValue'))).toEqual([]);
  });

  test.each([
    ['a password', undefined, 'canary', /other than a bare token/],
    ['JSON, with no field named', undefined, `{"t":"${OLD}","p":"canary"}`, /a `field` of its JSON/],
    ['text, with a field named', 't', 'canary', /is not a JSON object/],
    ['a list', 't', '["canary"]', /is not a JSON object/],
    ['an object in the field', 't', '{"t":{"p":"canary"}}', /other than text/],
    ['the field twice', 't', '{"t":"canary","t":"canary"}', /twice/],
  ])('M1: that holds %s is refused, and left whole', async (_, field, before, message) => {
    const estate = await deliveringToSecret(before, field);
    const result = await estate.rotate();

    expect(result.failures).toMatchObject([
      { code: 'unusable-secret', message: expect.stringMatching(message) },
    ]);
    expect(JSON.stringify(result)).not.toContain('canary');
    expect(valueOf(estate)).toBe(before);
  });

  test('M1: that is binary is refused, and one that is missing is not made', async () => {
    const estate = await delivering({ secretsManager: { name: 'theirs' } });
    expect((await estate.rotate()).failures[0].message).toContain('a delivery creates no secret');
    expect(() => valueOf(estate)).toThrow(/can't find/);

    const body = { VersionId: randomUUID(), SecretBinary: Buffer.from(OLD).toString('base64') };
    estate.toAws.onCall = (call) => (isTheirs('GetSecretValue')(call) ? { status: 200, body } : 'pass');
    expect((await estate.rotate()).failures[0].message).toContain('is binary');
  });

  test.each(['nomad', 'consul'])(
    'M2: on %s, the replaced token waits for the delivery, and the hand-made one goes on working',
    async (type) => {
      const handMade = await products[type].mintByHand('ci');
      const estate = await deliveringToSecret(handMade.SecretID, undefined, type);
      await estate.rotate();
      const old = estate.stored();
      estate.toAws.onCall = (call) => (isTheirs('UpdateSecretVersionStage')(call) ? awsRefusal() : 'pass');
      await estate.rotate();
      expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toEqual([]);
      expect(valueOf(estate)).toBe(old.secret_id);

      // A repair whose reply is lost is a repair all the same: its readers get until the next sweep.
      let moves = 0;
      estate.toAws.onCall = (call) =>
        isTheirs('UpdateSecretVersionStage')(call) && moves++ === 0 ? 'lose' : 'pass';
      expect(await estate.sweep({ ahead: AFTER_GRACE })).toMatchObject({ revoked: [], failures: [] });
      expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toMatchObject([
        { accessorId: old.accessor_id },
      ]);
      expect(valueOf(estate)).toBe(estate.stored().secret_id);
      expect(await products[type].works(handMade.SecretID)).toBe(true);
    },
  );

  test('M1, M2: takes ten tokens that rotate at once, beside another writer, whichever call goes wrong', async () => {
    const { consul } = products;
    const keys = Array.from({ length: 10 }, (_, index) => `t${index}`);
    const declare = (field) => ({
      policies: 'reader',
      deliver: { secretsManager: { name: 'theirs', field } },
    });
    const estate = await startEstate(consul, {
      tokens: Object.fromEntries(keys.map((k) => [k, declare(k)])),
    });
    const { secrets } = estate.aws;
    // Each rotation has a run and a way to AWS of its own, as each would have a Lambda.
    const proxies = await Promise.all(keys.map(() => startProxy(estate.aws.endpoint)));
    for (const { stop } of proxies) onTestFinished(stop);
    const rotateAll = () =>
      Promise.all(keys.map((key, at) => estate.rotate(key, { aws: { endpoint: proxies[at].address } })));
    const fields = () => JSON.parse(valueOf(estate));
    const delivered = () => keys.map((key) => fields()[key]);
    const current = () => keys.map((key) => estate.stored(key).secret_id);
    const versions = () =>
      new Set(
        proxies
          .flatMap(({ calls }) => calls.filter(isTheirs('PutSecretValue')))
          .map(({ body }) => JSON.parse(body).ClientRequestToken),
      );

    secrets.createSecret({ Name: 'theirs', SecretString: '{"count":0}' });
    await rotateAll();
    for (const { reset } of proxies) reset();
    expect((await rotateAll()).flatMap(({ failures }) => failures)).toEqual([]);
    expect(delivered()).toEqual(current());
    expect(versions().size, 'a lost race adds no version').toBeLessThanOrEqual(2 * keys.length);
    // The winner's calls, and those of one more attempt.
    const length = Math.min(...proxies.map(({ calls }) => calls.length)) + 4;

    let count = 0;
    const faulted = new Set<string>();
    // A round faults ten neighbouring calls, one for each token, so every third round meets each call three times.
    for (let round = 0; round < 2 * length; round += 3) {
      // Made anew, to stay within a secret's quota of versions.
      const SecretString = valueOf(estate);
      secrets.deleteSecret({ SecretId: 'theirs', ForceDeleteWithoutRecovery: true });
      secrets.createSecret({ Name: 'theirs', SecretString });
      let moves = 0;
      proxies.forEach((proxy, at) => {
        proxy.reset();
        proxy.onCall = (call, index) => {
          if (isTheirs('UpdateSecretVersionStage')(call) && moves < 12 && moves++ % 4 === 0)
            secrets.putSecretValue({
              SecretId: 'theirs',
              SecretString: JSON.stringify({ ...fields(), count: ++count }),
            });
          if (index !== (round + at) % length) return 'pass';
          const verdict = round < length ? awsRefusal() : 'lose';
          if (call.body.includes('"theirs"')) faulted.add(`${call.target} ${verdict === 'lose'}`);
          return verdict;
        };
      });
      const results = await rotateAll();
      // What failed before it was published is run again. A delivery that failed is left to the sweep.
      for (const [at, key] of keys.entries()) {
        const isPublished = results[at].events.some(({ type }) => type === 'Token Rotated');
        if (!isPublished) await estate.rotate(key);
      }
      const held = delivered();

      expect((await estate.sweep({ ahead: AFTER_GRACE })).failures).toEqual([]);
      expect(fields().count, `M1 in round ${round}`).toBe(count);
      expect(delivered(), `M1 in round ${round}`).toEqual(current());
      expect(await Promise.all(held.map(consul.works)), `M2 in round ${round}`).not.toContain(false);
    }
    expect(faulted.size).toBe(6);
    expect(count).toBeGreaterThan(length);
  }, 300_000);
});

describe('a parameter', () => {
  const Name = '/prod/ci';
  async function deliveringToParameter(parameter?) {
    const estate = await delivering({ ssmParameter: { name: Name } });
    if (parameter) estate.aws.parameters.putParameter({ Name, Type: 'SecureString', ...parameter });
    return estate;
  }
  const parameterOf = ({ aws }: Estate) =>
    aws.parameters.getParameter({ Name, WithDecryption: true }).Parameter;

  test('M1: on moto, it follows each rotation, and keeps its key and description', async () => {
    const [estate, moto] = await Promise.all([deliveringToParameter(), startMoto()]);
    onTestFinished(moto.stop);
    estate.toAws.onCall = async ({ target, headers, body }) => {
      if (!target?.startsWith('AmazonSSM')) return 'pass';
      const passed = { 'x-amz-target': target, authorization: String(headers.authorization) };
      const reply = await fetch(moto.endpoint, { method: 'POST', headers: passed, body });
      return { status: reply.status, body: await reply.text() };
    };
    const ssm = new SSMClient({ endpoint: moto.endpoint });
    expect((await estate.rotate()).failures[0].message).toContain('a delivery creates no parameter');

    const settings = { Name, Type: 'SecureString', KeyId: 'alias/theirs', Description: 'For CI' } as const;
    await ssm.send(new PutParameterCommand({ ...settings, Value: OLD }));
    await estate.rotate();
    await estate.rotate();
    await estate.sweep();

    expect((await ssm.send(new GetParameterCommand({ Name, WithDecryption: true }))).Parameter).toMatchObject(
      {
        Value: estate.stored().secret_id,
        Version: 3,
      },
    );
    expect((await ssm.send(new DescribeParametersCommand())).Parameters).toMatchObject([settings]);
  });

  test('M1: it keeps the settings of its latest version, however long its history', async () => {
    const estate = await deliveringToParameter();
    const put = (more) =>
      estate.aws.parameters.putParameter({
        Name,
        Type: 'SecureString',
        Value: OLD,
        Overwrite: true,
        ...more,
      });
    for (let version = 0; version < 60; version++) put({});
    const settings = { KeyId: 'alias/theirs', Tier: 'Advanced', AllowedPattern: '.*' };
    put(settings);
    await estate.rotate();

    expect(parameterOf(estate)).toMatchObject({ ...settings, Value: estate.stored().secret_id });
  });

  test.each([
    [{ Value: 'a password' }, /other than a bare token/],
    [{ Value: OLD, Type: 'String' }, /is not encrypted/],
  ])('M1: %j is refused, and left whole', async (parameter, message) => {
    const estate = await deliveringToParameter(parameter);
    expect((await estate.rotate()).failures[0].message).toMatch(message);
    expect(parameterOf(estate)).toMatchObject({ ...parameter, Version: 1 });
  });

  test('M2: a slow delivery does not outlast that of a later rotation', async () => {
    const estate = await deliveringToParameter({ Value: OLD });
    let puts = 0;
    estate.toAws.onCall = async (call) => {
      if (isAwsCall('PutParameter')(call) && puts++ === 0) await estate.rotate();
      return 'pass' as const;
    };
    expect((await estate.rotate()).failures).toEqual([]);
    expect(parameterOf(estate).Value).toBe(estate.stored().secret_id);
  });

  test('a write whose reply is lost stands', async () => {
    const estate = await deliveringToParameter({ Value: OLD });
    let puts = 0;
    estate.toAws.onCall = (call) => (isAwsCall('PutParameter')(call) && puts++ === 0 ? 'lose' : 'pass');
    expect((await estate.rotate()).failures).toEqual([]);
    expect(parameterOf(estate)).toMatchObject({ Value: estate.stored().secret_id, Version: 3 });
  });
});

test('status shows the owner, and a new owner rotates nothing', async () => {
  const estate = await startEstate(products.nomad);
  await estate.rotate();
  estate.declared.tokens.ci.owner = 'platform';
  expect(await estate.sweep()).toMatchObject({
    rotated: [],
    tokens: [{ owner: 'platform', state: 'healthy' }],
  });
});
