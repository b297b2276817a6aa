import { exportSPKI, generateKeyPair, SignJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { renderAudit, renderAuditCsv } from '../../cli/views/audit.ts';
import { audit } from '../../lib/tokens/migration/audit.ts';
import { cliIn } from '../support/steward.ts';
import { startEstate, type Estate } from '../tokens/estate.ts';
import { TYPES, useProducts } from '../tokens/products.ts';

const products = useProducts();

async function audited(estate: Estate) {
  const result = await audit(estate.run(), undefined);
  expect(result.failures).toEqual([]);
  return {
    ...result,
    of: ({ AccessorID, accessor_id }: any) =>
      result.tokens.find(({ accessorId }) => accessorId === (AccessorID ?? accessor_id)),
  };
}

describe.each(TYPES)('on %s', (type) => {
  const mint = (nomad: object, consul: object) =>
    products[type].api('PUT', '/v1/acl/token', type === 'nomad' ? { Type: 'client', ...nomad } : consul);

  test('each token has its class, owner and findings, and no secret is shown', async () => {
    const product = products[type];
    const never = { policies: 'reader', expirationTtl: 'never' };
    const estate = await startEstate(product, {
      tokens: { ci: { ...never, owner: 'platform' }, dropped: never },
    });
    const other = await startEstate(product);
    await estate.init();
    await Promise.all([estate.rotate(), other.rotate()]);
    delete estate.declared.tokens.dropped;

    await product.addRole('ops');
    const { ID } = (await product.addPolicy('doomed')) ?? {};
    const ExpirationTTL = '1h';
    const byHand = await product.mintByHand('deploy');
    const tidy = await mint(
      { Roles: [{ Name: 'ops' }], ExpirationTTL },
      { Roles: [{ Name: 'ops' }], ExpirationTTL },
    );
    const lost = await mint({ Policies: ['doomed'], ExpirationTTL }, { Policies: [{ ID }], ExpirationTTL });
    await product.api('DELETE', `/v1/acl/policy/${ID ?? 'doomed'}`);
    const root = await product.api('GET', '/v1/acl/token/self');
    estate.resetProxies();
    const result = await audited(estate);

    const seen = [
      estate.stored(),
      estate.stored('credential'),
      estate.stored('dropped'),
      other.stored(),
      byHand,
      tidy,
      lost,
      root,
    ];
    expect(seen.map(result.of)).toMatchObject([
      { class: 'ours', name: 'c/ci', owner: 'platform', grants: ['policy reader'], findings: [] },
      { class: 'ours', name: 'c/credential', findings: [] },
      { class: 'ours', name: estate.secretOf('dropped'), findings: ['never-expires'] },
      { class: 'other-manifest', owner: other.name, findings: [] },
      { class: 'hand-made', name: 'deploy', expirationTime: null, findings: ['never-expires'] },
      { class: 'hand-made', grants: ['role ops'], expirationTime: expect.any(String), findings: [] },
      { class: 'hand-made', findings: ['policy-gone'] },
      { class: 'hand-made', findings: ['never-expires', 'management'] },
    ]);
    expect(result.tokens).toHaveLength((await product.api('GET', '/v1/acl/tokens')).length);
    expect(estate.toCluster.calls.filter(({ method }) => method !== 'GET')).toEqual([]);
    for (const { SecretID, secret_id } of seen)
      expect(JSON.stringify(result)).not.toContain(SecretID ?? secret_id);
  });

  test("a secret that was pasted into a token's name is not shown", async () => {
    const estate = await startEstate(products[type]);
    const { SecretID } = await products[type].mintByHand('old');
    const successor = await products[type].mintByHand(`replaces ${SecretID.toUpperCase()}`);

    const { name } = (await audited(estate)).of(successor)!;
    expect(name).toBe(`replaces ${SecretID.slice(0, 8).toUpperCase()}...`);
  });

  test('with no manifest, --strict fails on a finding, and a name stays text in a table and in CSV', async () => {
    const { address, token } = products[type].agent;
    const env =
      type === 'nomad'
        ? { NOMAD_ADDR: address, NOMAD_TOKEN: token }
        : { CONSUL_HTTP_ADDR: address, CONSUL_HTTP_TOKEN: token };
    const { AccessorID } = await products[type].mintByHand(' =1+1,"x"\n\x1B[31m');
    const steward = cliIn({}, env);
    const [table, csv] = await Promise.all([
      steward('audit'),
      steward('audit', '--format', 'csv', '--strict'),
    ]);

    expect(table).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('records when a token was last used'),
    });
    expect(table.stdout).toMatch(
      new RegExp(
        String.raw`${AccessorID} +=1\+1,"x"\\x0a\\x1b\[31m +hand-made +- +0m +never +never-expires +policy reader`,
      ),
    );
    expect(csv.status).toBe(1);
    expect(csv.stdout).toContain(String.raw`${type},${AccessorID},"'=1+1,""x""\x0a\x1b[31m",hand-made,,`);
  });
});

test("Nomad's logins are counted by method, and a hand-made token with a like name is not among them", async () => {
  const { nomad } = products;
  const keys = await generateKeyPair('RS256');
  const Config = { JWTValidationPubKeys: [await exportSPKI(keys.publicKey)], ClaimMappings: { sub: 'user' } };
  const LoginToken = await new SignJWT({ sub: 'ada' })
    .setProtectedHeader({ alg: 'RS256' })
    .setIssuedAt()
    .setExpirationTime('5m')
    .sign(keys.privateKey);
  for (const [Name, TokenNameFormat, logins] of [
    ['ci', undefined, 3],
    ['sso', '${value.user} of ${auth_method_name}', 2],
  ] as const) {
    await nomad.api('POST', '/v1/acl/auth-method', {
      Name,
      Type: 'JWT',
      TokenLocality: 'local',
      MaxTokenTTL: '10m',
      TokenNameFormat,
      Config,
    });
    await nomad.api('POST', '/v1/acl/binding-rule', {
      AuthMethod: Name,
      BindType: 'policy',
      BindName: 'reader',
    });
    for (let login = 0; login < logins; login++)
      await nomad.api('POST', '/v1/acl/login', { AuthMethodName: Name, LoginToken }, '');
  }
  const alike = [
    await nomad.mintByHand('JWT-ci'),
    await nomad.api('POST', '/v1/acl/token', {
      Name: 'admin of sso',
      Type: 'management',
      ExpirationTTL: '20h',
    }),
  ];
  const result = await audited(await startEstate(nomad));

  expect(result.logins).toEqual([
    { cluster: 'c', method: 'ci', count: 3 },
    { cluster: 'c', method: 'sso', count: 2 },
  ]);
  expect(alike.map(result.of)).toMatchObject([{ class: 'hand-made' }, { class: 'hand-made' }]);
  expect(renderAudit(result, Date.now())).toContain('c: 3 tokens from logins to ci');
  expect(renderAuditCsv(result)).toContain('c,,ci,login,,,,,,,3');
});

test("Consul's management rights are found in any policy or role, and its logins and built-in token are told apart", async () => {
  const { consul } = products;
  const put = (kind, body) => consul.api('PUT', `/v1/acl/${kind}`, body);
  await put('policy', { Name: 'admin', Rules: '{"key_prefix":{"a/":{"policy":"read"}},"acl":"write"}' });
  await put('policy', { Name: 'once-admin', Rules: '# acl = "write"\nacl = "read"' });
  await put('role', { Name: 'admins', Policies: [{ Name: 'admin' }] });
  const tokens = [
    await put('token', { Roles: [{ Name: 'admins' }] }),
    await put('token', { Policies: [{ Name: 'once-admin' }] }),
    { AccessorID: '00000000-0000-0000-0000-000000000002' },
  ];
  // Modelled: this Consul can log in only against Kubernetes.
  const login = await consul.mintByHand('token created via login');
  const body = (await consul.api('GET', '/v1/acl/tokens')).map((token) =>
    token.AccessorID === login.AccessorID ? { ...token, AuthMethod: 'workloads' } : token,
  );
  const estate = await startEstate(consul);
  estate.toCluster.onCall = ({ path }) => (path === '/v1/acl/tokens' ? { status: 200, body } : 'pass');
  const result = await audited(estate);

  expect(tokens.map(result.of)).toMatchObject([
    { findings: ['never-expires', 'management'] },
    { findings: ['never-expires'] },
    { class: 'built-in', findings: [] },
  ]);
  expect([result.logins, result.of(login)]).toEqual([
    [{ cluster: 'c', method: 'workloads', count: 1 }],
    undefined,
  ]);
});

test('--remote prints what a local audit does, and sweeps nothing', async () => {
  const estate = await startEstate(products.nomad);
  await estate.rotate();
  estate.deploy('sweep-tokens');
  const steward = cliIn({ 'steward.yaml': estate.manifest }, estate.aws.env);
  const [local, remote] = await Promise.all([
    steward('audit', '--json'),
    steward('audit', '--json', '--remote'),
  ]);

  expect(JSON.parse(local.stdout).tokens).toContainEqual(expect.objectContaining({ name: 'c/ci' }));
  expect(remote).toEqual(local);
});
