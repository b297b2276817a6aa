import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { folderWith } from '../support/steward.ts';
import { AFTER_GRACE, isMint, startEstate, statesIn, WITHIN_GRACE } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const everlasting = () => ({ tokens: { ci: { policies: 'reader', ttl: 'never' } } });
const naming = ({ accessor_id }) => [expect.stringMatching(`acl token delete (-id )?${accessor_id}`)];

describe.each(TYPES)('on %s', (type) => {
  test('O6: after a restore, init recovers with the previous credential, and sweeps mend the rest', async () => {
    const product = products[type];
    const estate = await startEstate(product, { credentialRotation: {} });
    await estate.init();
    await estate.rotate('ci');
    const revived = [estate.stored(), estate.stored('credential')];
    const restore = await product.snapshot();
    await estate.rotate(undefined, { revokeOld: true });
    await restore();
    expect(await product.works(revived[0].secret_id)).toBe(true);

    expect((await estate.sweep()).failures).toMatchObject([
      { code: 'denied', message: expect.stringMatching(/snapshot.*`steward init`/) },
    ]);
    expect(await estate.init()).toMatchObject({
      minted: true,
      warnings: [expect.stringMatching(/snapshot/)],
    });
    expect(await estate.sweep()).toMatchObject({ rotated: ['c/ci'], failures: [] });
    expect(statesIn(await estate.sweep({ ahead: AFTER_GRACE }))).toEqual({
      'c/ci': 'healthy',
      'c/credential': 'healthy',
    });
    for (const { secret_id } of revived) expect(await product.works(secret_id)).toBe(false);
    expect(await product.works(estate.stored().secret_id)).toBe(true);
  });

  test("O7: a second manifest's init takes up the credential that is there", async () => {
    const estate = await startEstate(products[type], { tokens: {} });
    await estate.init();
    estate.manifest.name = 'second';

    expect(await estate.init()).toMatchObject({ minted: false });
    expect(await estate.live('credential')).toHaveLength(1);
  });

  test('O7: a credential that its secret no longer holds is named by every sweep, until init revokes it', async () => {
    const estate = await startEstate(products[type], { tokens: {} });
    await estate.init();
    const first = estate.stored('credential');
    const { token } = products[type].agent;
    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf('credential'), SecretString: token });
    estate.manifest.name = 'second';

    for (const _ of [1, 2]) expect((await estate.sweep()).warnings).toEqual(naming(first));
    await estate.init({ token: new Sensitive(token) });
    expect(await products[type].manages(first.secret_id)).toBe(false);
    expect((await estate.sweep()).warnings).toEqual([]);
  });

  test('O7: a renamed manifest revokes the tokens that it minted under its old name', async () => {
    const estate = await startEstate(products[type]);
    estate.declared.tokens.ci.secretName = estate.secretOf();
    await estate.rotate();
    estate.manifest.name = 'renamed';

    expect((await estate.rotate('ci', { overwrite: true })).rotated).toEqual(['c/ci']);
    await estate.sweep({ ahead: AFTER_GRACE });
    expect(await estate.live()).toEqual([estate.stored().accessor_id]);
  });

  test('O7: the last token is not forgotten when nothing tells which AWS account this is', async () => {
    const estate = await startEstate(products[type], { ...everlasting(), credential: { env: 'TOKEN' } });
    const env = { TOKEN: products[type].agent.token };
    await estate.rotate('ci', { env });
    const last = estate.stored();
    estate.declared.tokens = {};
    expect((await estate.sweep({ env, dryRun: true })).changes).toMatchObject([{ outcome: 'planned' }]);

    estate.aws.secrets.deleteSecret({ SecretId: estate.secretOf(), ForceDeleteWithoutRecovery: true });
    expect((await estate.sweep({ env })).changes).toMatchObject([{ outcome: 'left', left: naming(last)[0] }]);
  });

  test.each([
    ['after', (text) => `${text} [see ticket 7]`],
    ['before', (text) => `keep: ${text}`],
  ])('O7: a token is still revoked with a note %s its marker', async (_, edit) => {
    const estate = await startEstate(products[type], everlasting());
    await estate.rotate();
    await products[type].annotate(estate.stored().accessor_id, edit);
    expect(statesIn(await estate.sweep())).toEqual({ 'c/ci': 'healthy' });

    await estate.rotate();
    await estate.sweep({ ahead: AFTER_GRACE });
    expect(await estate.live()).toEqual([estate.stored().accessor_id]);
  });

  test('O7: a token whose marker was erased is named when it is replaced', async () => {
    const estate = await startEstate(products[type], everlasting());
    await estate.rotate();
    const old = estate.stored();
    await products[type].annotate(old.accessor_id, () => 'CI');

    expect(await estate.sweep()).toMatchObject({ rotated: ['c/ci'], warnings: naming(old) });
  });

  test('O7: an old token that cannot be revoked yet is named', async () => {
    const estate = await startEstate(products[type], everlasting());
    await estate.rotate();
    const old = estate.stored();
    await estate.rotate();
    estate.toCluster.onCall = (call) =>
      call.method === 'DELETE' || isMint(call) ? { status: 500, body: 'broken' } : 'pass';
    expect((await estate.sweep({ ahead: AFTER_GRACE })).warnings).toEqual(naming(old));

    await products[type].remove(estate.stored().accessor_id);
    expect((await estate.sweep()).warnings).toEqual(naming(old));
    estate.aws.secrets.deleteSecret({ SecretId: estate.secretOf() });
    const { warnings } = await estate.sweep();
    expect(warnings).toEqual([expect.stringContaining(`may still use ${old.accessor_id}`)]);
    expect(warnings[0], 'it may be the only token that works').not.toContain('token delete');
  });

  test('O7: other changes to the secret lengthen a grace by 10 minutes at most', async () => {
    const estate = await startEstate(products[type], everlasting());
    await estate.rotate();
    await estate.rotate();
    const justTagged = (ahead: number) => {
      const LastChangedDate = new Date(Date.now() + ahead);
      estate.aws.intercept = ({ action }) =>
        action.endsWith('DescribeSecret') && { ...estate.describe(), LastChangedDate };
      return estate.sweep({ ahead });
    };

    expect((await justTagged(WITHIN_GRACE)).revoked).toEqual([]);
    expect((await justTagged(HOUR + 10 * MINUTE)).revoked).toMatchObject([{ reason: 'replaced' }]);
  });

  test('O7: later rotations do not keep an old token alive either', async () => {
    const estate = await startEstate(products[type], everlasting());
    await estate.rotate();
    const first = estate.stored();
    for (const _ of [1, 2]) await estate.rotate();
    // The cluster's list has the last rotation an hour after the others.
    const list = await products[type].api('GET', '/v1/acl/tokens');
    const current = list.find(({ AccessorID }) => AccessorID === estate.stored().accessor_id);
    current.CreateTime = new Date(Date.now() + HOUR).toISOString();
    estate.toCluster.onCall = ({ path }) =>
      path.startsWith('/v1/acl/tokens') ? { status: 200, body: list } : 'pass';

    expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toEqual([]);
    expect((await estate.sweep({ ahead: HOUR + 10 * MINUTE })).revoked).toMatchObject([
      { accessorId: first.accessor_id },
    ]);
  });

  test('O7: a host whose clock is 2 hours fast rotates, and shortens no grace', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const folder = folderWith({ 'fast.cjs': `const { now } = Date; Date.now = () => now() + ${2 * HOUR};` });
    const steward = estate.cli({ NODE_OPTIONS: `--require ${join(folder, 'fast.cjs')}` });

    expect(await steward('rotate', '--all')).toMatchObject({ status: 0 });
    expect(await steward('sweep')).toMatchObject({ status: 0, stdout: '0 tokens rotated, 0 revoked.\n' });
  });
});

test('T2: a token that a person rolled back from has its grace, however old the one that replaced it', async () => {
  let ahead = 0;
  const estate = await startEstate(products.nomad, {}, { now: () => Date.now() + ahead });
  await estate.rotate();
  await estate.rotate();
  const { replaces, secret_id } = estate.stored();
  const { VersionId } = estate.aws.secrets.getSecretValue({ SecretId: estate.secretOf() });
  ahead = 2 * HOUR;
  estate.aws.secrets.updateSecretVersionStage({
    SecretId: estate.secretOf(),
    VersionStage: 'AWSCURRENT',
    RemoveFromVersionId: VersionId,
    MoveToVersionId: replaces,
  });

  await estate.sweep({ ahead: ahead + WITHIN_GRACE });
  expect(await products.nomad.works(secret_id)).toBe(true);
  await estate.sweep({ ahead: ahead + AFTER_GRACE });
  expect(await products.nomad.works(secret_id)).toBe(false);
});
