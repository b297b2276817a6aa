import { describe, expect, onTestFinished, test } from 'vitest';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { awsRefusal, isAwsCall, startEstate } from './estate.ts';
import { productOf, TYPES } from './products.ts';

const isBootstrap = ({ path }) => path === '/v1/acl/bootstrap';

async function startNew(type: (typeof TYPES)[number]) {
  const agent = await (type === 'nomad' ? startNomad : startConsul)({ bootstrap: false });
  onTestFinished(agent.stop);
  const estate = await startEstate(productOf(type, agent));
  async function expectOneCredential() {
    const { secret_id, accessor_id } = estate.stored('credential');
    const tokens: any = await agent.api('GET', '/v1/acl/tokens', undefined, secret_id);
    const named = tokens.filter(({ Description }) => Description !== 'Anonymous Token');
    expect(named).toMatchObject([{ AccessorID: accessor_id }]);
  }
  return { agent, estate, expectOneCredential };
}

describe.each(TYPES)('a new %s', (type) => {
  test('asks for a token or --bootstrap, and three bootstraps at once all succeed', async () => {
    const { estate, expectOneCredential } = await startNew(type);
    await expect(estate.init()).rejects.toThrow(/_TOKEN.*--bootstrap/);
    expect(() => estate.describe('credential')).toThrow(/can't find/);

    await Promise.all([1, 2, 3].map(() => estate.init({ bootstrap: true, clock: undefined })));
    await expectOneCredential();
  });
});

describe('a Consul that ignores the chosen token', () => {
  test('has its own stored first, so that a run which then dies loses nothing', async () => {
    const { estate, expectOneCredential } = await startNew('consul');
    let refusals = 2;
    estate.toCluster.onCall = (call) => (isBootstrap(call) ? 'pass' : { status: 500, body: 'broken' });
    estate.toAws.onCall = (call) =>
      isAwsCall('PutSecretValue')(call) && estate.toCluster.calls.some(isBootstrap) && refusals-- > 0
        ? awsRefusal()
        : 'pass';
    await expect(estate.init({ bootstrap: true })).rejects.toThrow(/broken/);

    estate.resetProxies();
    await estate.init({ bootstrap: true });
    await expectOneCredential();
  });

  test('and whose reply is lost is reported with the index that resets it', async () => {
    const { agent, estate } = await startNew('consul');
    estate.toCluster.onCall = (_, index) => (index === 0 ? 'lose' : 'pass');
    const error = await estate.init({ bootstrap: true }).catch((caught) => caught);

    const refusal = await agent.api('PUT', '/v1/acl/bootstrap').catch((caught) => caught.message);
    const [, index] = /reset index: (\d+)/.exec(refusal)!;
    expect(error.code).toBe('already-bootstrapped');
    expect(error.message).toMatch(new RegExp(`reply was lost.*write ${index} to .acl-bootstrap-reset`));
  });
});

test('a Consul that takes the chosen token (modelled) loses nothing with its reply', async () => {
  const { agent, estate, expectOneCredential } = await startNew('consul');
  estate.toCluster.onCall = async (call, index) => {
    if (index > 0) return 'pass';
    const SecretID = JSON.parse(call.body).BootstrapSecret;
    const own: any = await agent.api('PUT', '/v1/acl/bootstrap');
    await agent.api('PUT', '/v1/acl/token', { SecretID, Policies: own.Policies }, own.SecretID);
    await agent.api('DELETE', `/v1/acl/token/${own.AccessorID}`, undefined, SecretID);
    return 'drop';
  };

  await estate.init({ bootstrap: true });
  await expectOneCredential();
});
