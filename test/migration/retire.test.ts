import { describe, expect, test } from 'vitest';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { reportOf } from '../../lib/reconcile/result.ts';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { audit } from '../../lib/tokens/migration/audit.ts';
import { retire } from '../../lib/tokens/migration/retire.ts';
import { cliIn } from '../support/steward.ts';
import { startEstate, type Estate } from '../tokens/estate.ts';
import { TYPES, useProducts } from '../tokens/products.ts';

const products = useProducts();

function act(estate: Estate, action, tokens: any[], exported: string[] = []) {
  const run = estate.run();
  const accessors = tokens.map((token) => token.AccessorID ?? token.accessor_id);
  return retire(run, {
    cluster: run.manifest.clusters[0],
    accessors,
    action,
    exported: exported.map((token) => new Sensitive(token)),
  });
}

describe.each(TYPES)('on %s', (type) => {
  const mint = (nomad: object, consul: object) =>
    products[type].api('PUT', '/v1/acl/token', type === 'nomad' ? { Type: 'client', ...nomad } : consul);
  const mintManagement = (more = {}) =>
    mint(
      { Type: 'management', Global: true, ...more },
      { Policies: [{ Name: 'global-management' }], ...more },
    );
  async function stored({ AccessorID }) {
    const {
      Hash: _,
      ModifyIndex: __,
      ...token
    } = await products[type].api('GET', `/v1/acl/token/${AccessorID}`);
    return Object.fromEntries(
      Object.entries(token).filter(([, value]) => value !== null && (value as any).length !== 0),
    );
  }

  test('a token is not retired while a place that awaits its successor still holds it', async () => {
    const old = await mint({ Policies: ['reader'] }, { Policies: [{ Name: 'reader' }] });
    const deliver = [{ secretsManager: { name: 'old', field: 'token' } }];
    const estate = await startEstate(products[type], { tokens: { ci: { policies: ['reader'], deliver } } });
    estate.aws.secrets.createSecret({ Name: 'old', SecretString: JSON.stringify({ token: old.SecretID }) });

    await expect(act(estate, 'retire', [old])).rejects.toThrow('is still in the secret old (field token)');
    expect(await products[type].works(old.SecretID)).toBe(true);
    await estate.rotate();
    expect((await act(estate, 'retire', [old])).tokens).toHaveLength(1);
  });

  test('M3: a retired token has no rights, and comes back exactly as it was, whichever call goes wrong', async () => {
    const product = products[type];
    await product.addRole('ops');
    const links = { Roles: [{ Name: 'ops' }], ExpirationTTL: '1h' };
    const tokens = [
      await mint(
        { Name: 'x'.repeat(256), Policies: ['reader'], ...links },
        {
          Description: 'odd [text] }]',
          Local: true,
          Policies: [{ Name: 'reader' }],
          ServiceIdentities: [{ ServiceName: 'web' }],
          ...links,
        },
      ),
      await mintManagement(),
    ];
    const before = await Promise.all(tokens.map(stored));
    const estate = await startEstate(product);
    const working = () => Promise.all(tokens.map(({ SecretID }) => product.works(SecretID)));

    for (const verdict of [{ status: 500, body: 'broken' }, 'lose'] as const) {
      for (let position = 0, isReached = true; isReached; position++) {
        isReached = false;
        for (const action of ['retire', 'undo']) {
          estate.resetProxies();
          estate.toCluster.onCall = (_, index) => (index === position ? verdict : 'pass');
          await act(estate, action, tokens).catch(() => undefined);
          isReached ||= estate.toCluster.calls.length > position;
          estate.resetProxies();
          expect(await act(estate, action, tokens)).toMatchObject({ failures: [], warnings: [] });
          expect(await working()).toEqual([action === 'undo', action === 'undo']);
        }
        expect(await Promise.all(tokens.map(stored))).toEqual(before);
      }
    }
  });

  test('M3: audit says since when a token is retired, and only a retired one is deleted', async () => {
    const product = products[type];
    const estate = await startEstate(product);
    const token = await product.mintByHand('old');
    const entry = async () =>
      (await audit(estate.run(), 'c')).tokens.find(({ accessorId }) => accessorId === token.AccessorID);
    await expect(act(estate, 'delete', [token])).rejects.toThrow('is not retired');

    const start = Date.now();
    await act(estate, 'retire', [token]);
    const retired = await entry();
    expect(retired).toMatchObject({ name: 'old', grants: [], findings: ['never-expires'] });
    expect(Date.parse(retired!.retireTime!)).toBeGreaterThanOrEqual(start);
    await act(estate, 'retire', [token]);
    expect(await entry()).toEqual(retired);

    // Someone who needed it has given it a policy by hand.
    const edited: any = await stored(token);
    const Policies = type === 'nomad' ? [...edited.Policies, 'reader'] : [{ Name: 'reader' }];
    await product.api('PUT', `/v1/acl/token/${token.AccessorID}`, { ...edited, Policies });
    await expect(act(estate, 'delete', [token])).rejects.toThrow('is not retired');

    await act(estate, 'retire', [token]);
    await act(estate, 'delete', [token]);
    expect(await entry()).toBeUndefined();
  });

  test("M3: the token in use, Steward's own and another manifest's are refused, and so are those named with them", async () => {
    const product = products[type];
    const [estate, other] = await Promise.all([startEstate(product), startEstate(product)]);
    await Promise.all([estate.rotate(), other.rotate()]);
    const [innocent, mine, credential] = [
      await product.mintByHand('a'),
      await product.mintByHand('b'),
      await product.api('GET', '/v1/acl/token/self'),
    ];
    estate.resetProxies();

    for (const [token, message] of [
      [credential, 'is in use'],
      [mine, 'is in use'],
      [estate.stored(), "is Steward's own"],
      [other.stored(), 'belongs to another manifest'],
      [{ AccessorID: mine.SecretID }, `No token has the accessor ${mine.SecretID.slice(0, 8)}...`],
      ...(type === 'consul' ? [[{ AccessorID: '00000000-0000-0000-0000-000000000002' }, 'is built in']] : []),
    ])
      await expect(act(estate, 'retire', [innocent, token], [mine.SecretID])).rejects.toThrow(message);
    expect(
      estate.toCluster.calls.filter(({ method, path }) => method !== 'GET' || path.includes(mine.SecretID)),
    ).toEqual([]);
  });

  test('M3: the last management token that never expires is refused, until init has minted another', async () => {
    const product = products[type];
    const estate = await startEstate(product);
    const { SecretID } = await mintManagement({ ExpirationTTL: '1h' });
    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf('credential'), SecretString: SecretID });
    const lasting = (await audit(estate.run(), 'c')).tokens
      .filter(({ findings }) => findings.length === 2)
      .map(({ accessorId }) => ({ AccessorID: accessorId }));
    await expect(act(estate, 'retire', lasting)).rejects.toThrow('is the last management token');

    await estate.init();
    await act(estate, 'retire', lasting);
    expect(await product.manages(product.agent.token)).toBe(false);

    // With that one gone, only an undo could bring back a token that lasts.
    await product.api(
      'DELETE',
      `/v1/acl/token/${estate.stored('credential').accessor_id}`,
      undefined,
      SecretID,
    );
    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf('credential'), SecretString: SecretID });
    await expect(act(estate, 'delete', lasting)).rejects.toThrow('is the last management token');
    await act(estate, 'undo', lasting);
    expect(await product.manages(product.agent.token)).toBe(true);
  });

  test('R6: a token is not retired from an account in which its places cannot be found', async () => {
    const token = await products[type].mintByHand('in use');
    const ci = { policies: 'reader', deliver: { secretsManager: { name: 'in-another-region' } } };
    const estate = await startEstate(products[type], { tokens: { ci } });

    await expect(act(estate, 'retire', [token])).rejects.toThrow(/cannot tell whether a declared place/);
    expect(await products[type].works(token.SecretID)).toBe(true);
  });

  test('M3: what a retired token had is not pruned, and one that was deleted by hand is named', async () => {
    const product = products[type];
    const roles = { kept: { policies: 'reader' } };
    const estate = await startEstate(product, { roles, prune: true });
    const sync = async (run = estate.run()) => reportOf(await applyAcl(run, await planAcl(run, {})));
    await sync();
    const Roles = [{ Name: 'kept' }];
    const token = await mint({ Policies: ['reader'], Roles }, { Policies: [{ Name: 'reader' }], Roles });
    await act(estate, 'retire', [token]);
    estate.declared.roles = {};
    expect((await sync()).changes).toMatchObject([{ name: 'kept', outcome: 'blocked' }]);

    await product.api('DELETE', `/v1/acl/role/${token.Roles[0].ID}`);
    expect((await act(estate, 'undo', [token])).warnings).toEqual([
      expect.stringContaining('had the role kept'),
    ]);
    expect(await product.works(token.SecretID)).toBe(true);
  });
});

test("M3: a Nomad token with a copy of Steward's marker is refused, since a sweep would then revoke it", async () => {
  const { nomad } = products;
  const estate = await startEstate(nomad);
  await estate.rotate();
  const { Name } = await nomad.api('GET', `/v1/acl/token/${estate.stored().accessor_id}`);
  await expect(act(estate, 'retire', [await nomad.mintByHand(`like ${Name}`)])).rejects.toThrow(
    "has Steward's marker",
  );
});

test('the command needs --yes without a terminal, and no manifest', async () => {
  const { nomad } = products;
  const { AccessorID, SecretID } = await nomad.mintByHand('old');
  const steward = cliIn({}, { NOMAD_ADDR: nomad.agent.address, NOMAD_TOKEN: nomad.agent.token });

  expect(await steward('retire', 'nomad', AccessorID)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('--yes'),
  });
  expect(await nomad.works(SecretID)).toBe(true);
  expect(await steward('retire', 'nomad', AccessorID.toUpperCase(), '--yes')).toMatchObject({
    status: 0,
    stdout: `retired  ${AccessorID}  old\n`,
  });
  expect(await nomad.works(SecretID)).toBe(false);
  for (const outcome of ['restored', 'was not retired'])
    expect(await steward('retire', 'nomad', AccessorID, '--yes', '--undo')).toMatchObject({
      status: 0,
      stdout: `${outcome}  ${AccessorID}  old\n`,
    });
  expect((await steward('retire', 'nomad', AccessorID, '--yes', '--undo', '--delete')).stderr).toContain(
    'cannot be used with',
  );
});

test("a manifest that is mistyped or empty does not send retire or audit to the shell's cluster", async () => {
  const { nomad } = products;
  const { AccessorID, SecretID } = await nomad.mintByHand('credential');
  const steward = cliIn(
    { 'steward.yaml': '' },
    { NOMAD_ADDR: nomad.agent.address, NOMAD_TOKEN: nomad.agent.token },
  );

  for (const command of [['retire', 'nomad', AccessorID, '--yes'], ['audit']]) {
    expect(await steward('-f', 'prod.yml', ...command)).toMatchObject({
      status: 1,
      stderr: 'Error: Cannot read prod.yml: it does not exist. Check the path.\n',
    });
    expect(await steward(...command)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('is empty'),
    });
  }
  expect(await nomad.works(SecretID)).toBe(true);
});
