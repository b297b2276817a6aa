import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { isMint, startEstate } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const forever = () => new Promise<never>(() => undefined);
const isDelete = ({ method }) => method === 'DELETE';
const stillAlive = (message: string) => [{ code: 'still-alive', message: expect.stringMatching(message) }];
const DELETE = { nomad: 'nomad acl token delete', consul: 'consul acl token delete -id' };

/** A Nomad cluster for deliveries, behind a proxy of its own. */
async function addJobsCluster({ manifest, declared, name }) {
  const proxy = await startProxy(products.nomad.agent.address);
  onTestFinished(proxy.stop);
  const secret = `${name}/jobs`;
  manifest.clusters.jobs = { type: 'nomad', address: proxy.address, credential: { secret } };
  declared.tokens.ci.deliver = { nomadVariable: { cluster: 'jobs', path: name } };
  return { proxy, credential: { Name: secret, SecretString: products.nomad.agent.token } };
}

describe.each(TYPES)('on %s', (type) => {
  test('O5: a delivery that fails keeps no leaked token alive, and is not called a failed rotation', async () => {
    const estate = await startEstate(products[type]);
    const { proxy, credential } = await addJobsCluster(estate);
    estate.aws.secrets.createSecret(credential);
    await estate.rotate();
    const leaked = estate.stored();
    proxy.onCall = () => ({ status: 500, body: 'broken' });
    const { events, ...summary } = await estate.rotate('ci', { revokeOld: true });

    expect(await products[type].works(leaked.secret_id)).toBe(false);
    expect(summary).toMatchObject({
      rotated: ['c/ci'],
      revoked: [{ accessorId: leaked.accessor_id }],
      failures: [{ message: expect.stringContaining('c/ci was rotated, and not delivered') }],
    });
    expect(events.map((event) => event.type)).toEqual([
      'Token Rotated',
      'Token Revoked',
      'Token Delivery Failed',
    ]);
  });

  test('O5: the function revokes a leaked token before it waits for 100 unmintable tokens, a cluster or a delivery', async () => {
    const estate = await startEstate(products[type]);
    const { proxy, credential } = await addJobsCluster(estate);
    estate.aws.secrets.createSecret(credential);
    const rotator = await estate.deployRotation();
    const leaked = estate.stored();
    for (let index = 0; index < 100; index++) {
      estate.declared.tokens[`t${index}`] = { policies: 'missing' };
      estate.aws.secrets.createSecret({ Name: estate.secretOf(`t${index}`) });
    }
    // Whatever is asked about the others never returns, so a run that waited for any of it would stay there.
    proxy.onCall = forever;
    estate.toAws.onCall = ({ body }) => (/\/c\/t\d/.test(body) ? forever() : 'pass');
    const sweeper = estate.deploy('sweep-tokens');
    const running = sweeper.run({ rotate: ['c/ci'], revokeOld: true });

    await vi.waitFor(async () => expect(await products[type].works(leaked.secret_id)).toBe(false), {
      timeout: 60_000,
    });
    expect(estate.toAws.calls.filter(({ body }) => /\/c\/t\d/.test(body))).toEqual([]);
    // The one call is the rotation function's delivery, which is still unanswered.
    expect(proxy.calls.filter(({ path }) => !path.startsWith('/v1/var/'))).toEqual([]);
    expect(await products[type].works(estate.stored().secret_id)).toBe(true);
    proxy.onCall = () => ({ status: 500, body: 'broken' });
    await Promise.all([sweeper.kill(), rotator.kill(), running]);
  });

  test('O5: a hand-made token that the secret held is named, with the command that ends it', async () => {
    const { SecretID, AccessorID } = await products[type].mintByHand('by hand');
    const estate = await startEstate(products[type]);
    estate.aws.secrets.createSecret({ Name: estate.secretOf(), SecretString: SecretID });
    for (const _ of [1, 2, 3]) {
      expect((await estate.rotate('ci', { revokeOld: true, overwrite: true })).failures).toMatchObject(
        stillAlive(`hand-made token, which still works.*${DELETE[type]} ${AccessorID}`),
      );
    }

    const command = `${DELETE[type]} ${AccessorID}`.split(' ').with(0, await findProgram(type));
    expect(await estate.cli()('exec', 'c/credential', '--', ...command)).toMatchObject({ status: 0 });
    expect((await estate.rotate('ci', { revokeOld: true })).failures).toEqual([]);
  });

  test('O5: a token in its grace is named if someone wrote over its marker', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const leaked = estate.stored();
    await estate.rotate();
    await products[type].annotate(leaked.accessor_id, () => 'LEAKED');

    expect((await estate.rotate('ci', { revokeOld: true })).failures).toMatchObject(
      stillAlive(`Not every earlier token.*${DELETE[type]} ${leaked.accessor_id}\`.$`),
    );
    await products[type].remove(leaked.accessor_id);
    expect((await estate.rotate('ci', { revokeOld: true })).failures).toEqual([]);
  });

  test.each([
    ['is answered with success and not made', isDelete, 200, 'still-alive'],
    ['fails', isDelete, 500, 'rejected'],
    ['is not reached, since no successor can be minted', isMint, 500, 'rejected'],
  ])('O5: the old token is named if its revocation %s', async (_, isChosen, status, code) => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const leaked = estate.stored();
    estate.toCluster.onCall = (call) => (isChosen(call) ? { status, body: 'true' } : 'pass');
    const { failures } = await estate.rotate('ci', { revokeOld: true });

    expect(failures[0]).toMatchObject({ code });
    expect(failures.at(-1)?.message).toContain(`${DELETE[type]} ${leaked.accessor_id}`);
  });

  test('R6: the run fails, and names the leaked token, if its secret was renamed since', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const leaked = estate.stored();
    estate.declared.tokens.ci.secretName = `${estate.name}/renamed`;
    await estate.rotate();

    expect((await estate.rotate('ci', { revokeOld: true })).failures).toMatchObject(
      stillAlive(`\`steward exec \\w+/credential -- ${DELETE[type]} ${leaked.accessor_id}\`.`),
    );
  });

  test('R6: and if the hand-made token that a delivery displaced still works', async () => {
    const { SecretID, AccessorID } = await products[type].mintByHand('by hand');
    const estate = await startEstate(products[type]);
    estate.aws.secrets.createSecret({ Name: 'theirs', SecretString: SecretID });
    estate.declared.tokens.ci.deliver = { secretsManager: { name: 'theirs' } };
    for (const _ of [1, 2]) await estate.rotate();

    expect((await estate.rotate('ci', { revokeOld: true })).failures).toMatchObject(stillAlive(AccessorID));
    await products[type].remove(AccessorID);
    expect((await estate.rotate('ci', { revokeOld: true })).failures).toEqual([]);
  });

  test('O5: rotate --remote revokes a leaked credential and token, and the run goes on with the new credential', async () => {
    const estate = await startEstate(products[type], { credentialRotation: {} });
    await estate.deployRotation();
    estate.deploy('sweep-tokens');
    const leaked = [estate.stored(), estate.stored('credential')];
    const { status, stdout } = await estate.cli()('rotate', '--all', '--revoke-old', '--remote');

    expect([status, stdout]).toEqual([0, expect.stringContaining('2 tokens rotated, 2 revoked.')]);
    for (const { secret_id } of leaked) expect(await products[type].works(secret_id)).toBe(false);
  });

  test("S2: a cluster that never answers does not delay another's dead token", async () => {
    const estate = await startEstate(products[type]);
    const { proxy, credential } = await addJobsCluster(estate);
    estate.aws.secrets.createSecret(credential);
    delete estate.declared.tokens.ci.deliver;
    await estate.rotate();
    const dead = estate.stored();
    await products[type].remove(dead.accessor_id);
    const isReplaced = () => expect(estate.stored().accessor_id).not.toBe(dead.accessor_id);
    proxy.onCall = async () => {
      await vi.waitFor(isReplaced, { timeout: 60_000 });
      return { status: 500, body: 'only now' };
    };

    expect(await estate.sweep()).toMatchObject({
      rotated: ['c/ci'],
      failures: [{ cluster: 'jobs', message: expect.stringContaining('only now') }],
    });
    expect(proxy.calls).toHaveLength(1);
  });
});
