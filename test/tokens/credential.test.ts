import { randomUUID } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { AFTER_GRACE, awsRefusal, startEstate } from './estate.ts';
import { productOf, TYPES, useProducts } from './products.ts';

const products = useProducts();
const rotated = { tokens: {}, credentialRotation: { every: '30d' } };
const put = ({ aws, secretOf }, SecretString: string) =>
  aws.secrets.putSecretValue({ SecretId: secretOf('credential'), SecretString });

describe.each(TYPES)('on %s', (type) => {
  test("T6: init mints a credential that never expires, and leaves the person's token valid", async () => {
    const product = products[type];
    const estate = await startEstate(product);
    estate.aws.secrets.deleteSecret({
      SecretId: estate.secretOf('credential'),
      ForceDeleteWithoutRecovery: true,
    });
    const token = new Sensitive(product.agent.token);

    expect(await estate.init({ token })).toMatchObject({
      minted: true,
      warnings: [expect.stringMatching(/stays valid/)],
    });
    const own = estate.stored('credential');
    expect(own.expiration_time).toBeNull();
    expect(own.secret_id).not.toBe(product.agent.token);
    expect(await estate.init({ token })).toMatchObject({ minted: false });
    expect((await estate.rotate()).rotated).toEqual(['c/ci']);

    await estate.sweep({ ahead: AFTER_GRACE });
    for (const secret of [own.secret_id, product.agent.token])
      expect(await product.manages(secret)).toBe(true);
  });

  test("T6: Steward's replaced credential is refused after its grace, and the one that a person put there is not", async () => {
    const product = products[type];
    const estate = await startEstate(product, rotated);
    expect((await estate.rotate()).logs).toEqual([expect.stringMatching(/stays valid. Delete it/)]);
    const first = estate.stored('credential');
    await estate.rotate();
    await estate.sweep({ ahead: AFTER_GRACE });

    expect(await product.manages(first.secret_id)).toBe(false);
    expect(await product.manages(estate.stored('credential').secret_id)).toBe(true);
    expect(await product.manages(product.agent.token)).toBe(true);
  });

  test('T6: rotating everything with no grace locks nothing out', async () => {
    const estate = await startEstate(products[type], { credentialRotation: {} });
    await estate.rotate();
    const summary = await estate.rotate(undefined, { revokeOld: true });

    expect(summary).toMatchObject({ rotated: ['c/ci', 'c/credential'], failures: [] });
    expect(await estate.live('credential')).toEqual([estate.stored('credential').accessor_id]);
    expect(await products[type].manages(estate.stored('credential').secret_id)).toBe(true);
  });

  test('T6: a rotated token that a person copied into the credential is not revoked', async () => {
    const ci = type === 'nomad' ? { type: 'management' } : { policies: 'global-management' };
    const estate = await startEstate(products[type], { tokens: { ci } });
    await estate.rotate();
    const copied = estate.stored();
    put(estate, copied.secret_id);
    await estate.rotate();

    expect(await estate.sweep({ ahead: AFTER_GRACE })).toMatchObject({ revoked: [], failures: [] });
    expect(await products[type].manages(copied.secret_id)).toBe(true);
  });
});

test.each([
  ['bare, with a line break', (token) => `${token}\r\n`],
  [
    'as `nomad acl bootstrap -json` prints it',
    (SecretID) => JSON.stringify({ AccessorID: 'a', SecretID, Type: 'management' }, null, 4),
  ],
  ["in Steward's JSON", (secret_id) => JSON.stringify({ format: 1, secret_id })],
])('a credential may be stored %s', async (_, encode) => {
  const estate = await startEstate(products.nomad, { credentialRotation: {} });
  put(estate, encode(products.nomad.agent.token));

  expect((await estate.rotate()).rotated).toEqual(['c/ci', 'c/credential']);
});

test('a secret that holds more than the credential is not overwritten', async () => {
  const estate = await startEstate(products.nomad, rotated);
  put(estate, JSON.stringify({ secret_id: products.nomad.agent.token, gossip_key: 'k' }));

  expect((await estate.rotate()).failures[0]?.message).toMatch(
    /also holds gossip_key, which a rotation would erase/,
  );
  expect(estate.stored('credential').gossip_key).toBe('k');
});

test("adopting the token in Consul's server configuration warns that a new leader brings it back, as it does", async () => {
  const { agent, api, manages, remove } = products.consul;
  const estate = await startEstate(products.consul, rotated);
  expect((await estate.rotate()).logs.join()).toMatch(/remove it there too: a new leader recreates it/);

  const { AccessorID } = await api('GET', '/v1/acl/token/self');
  await expect(remove(AccessorID)).rejects.toThrow(/not permitted/);
  await api('DELETE', `/v1/acl/token/${AccessorID}`, undefined, estate.stored('credential').secret_id);
  expect(await manages(agent.token)).toBe(false);
  await agent.restart();
  expect(await manages(agent.token)).toBe(true);
});

describe('init --bootstrap', () => {
  const isBootstrap = ({ path }) => path === '/v1/acl/bootstrap';

  test('stores its token before sending it, survives a fault at every call, and ends with that token revoked', async () => {
    const agent = await startNomad({ bootstrap: false });
    onTestFinished(agent.stop);
    const product = productOf('nomad', agent);
    const estate = await startEstate(product);
    const sent = new Map<string, string>();

    // Each attempt gets one call further than the last, and then dies with that call's reply lost.
    for (let reach = 0, isDone = false; !isDone; reach++) {
      let calls = 0;
      estate.toCluster.onCall = estate.toAws.onCall = (call) => {
        if (calls++ > reach) return call.target ? awsRefusal() : { status: 500, body: 'broken' };
        if (isBootstrap(call)) {
          const kept = estate.aws.secrets.getSecretValue({
            SecretId: estate.secretOf('credential'),
            VersionStage: 'STEWARD_BOOTSTRAP',
          });
          sent.set(JSON.parse(call.body).BootstrapSecret, kept.SecretString);
        }
        return calls > reach ? 'lose' : 'pass';
      };
      isDone = await estate.init({ bootstrap: true }).then(Boolean, () => false);
      expect(reach).toBeLessThan(60);
    }

    const own = estate.stored('credential');
    const [[bootstrapToken, kept] = []] = sent;
    expect([sent.size, kept]).toEqual([1, bootstrapToken]);
    expect(await product.manages(bootstrapToken!)).toBe(false);
    expect(await product.api('GET', '/v1/acl/tokens', undefined, own.secret_id)).toMatchObject([
      { AccessorID: own.accessor_id },
    ]);
  });

  test('of a cluster that someone else bootstrapped is its own error, and keeps the credential', async () => {
    const estate = await startEstate(products.nomad);
    const kept = randomUUID();
    put(estate, kept);

    await expect(estate.init({ bootstrap: true })).rejects.toMatchObject({ code: 'already-bootstrapped' });
    expect(estate.aws.secrets.getSecretValue({ SecretId: estate.secretOf('credential') }).SecretString).toBe(
      kept,
    );
  });
});
