import { describe, expect, it } from 'vitest';
import { importAcl } from '../../lib/sync/import.ts';
import { startRun } from '../support/steward.ts';
import { selfSigned } from './certificate.ts';
import {
  api,
  attempt,
  aws,
  expectQuiet,
  manifestWith,
  namesOf,
  objectsOf,
  plan,
  proxy,
  PUBLIC_KEY,
  putSecret,
  snapshot,
  sync,
  useCluster,
  wipe,
  writes,
} from './cluster.ts';

useCluster('consul');

const READ = 'key_prefix "app/" { policy = "read" }';
const WRITE = 'key_prefix "app/" { policy = "write" }';
const jwt = (signature: string) => `eyJhbGciOiJSUzI1NiJ9.e30.${signature}`;
const HOST = 'https://127.0.0.1:1';
const rule = (account: string, bindName = 'web') => ({
  selector: `serviceaccount.name == "${account}"`,
  bindType: 'role',
  bindName,
});
const basic = (bindingRules = [rule('web')], serviceAccountJwt: unknown = jwt('canary11')) => ({
  policies: { kv: { description: 'Reads [keys]', rules: READ, datacenters: ['dc2', 'dc1'] } },
  roles: {
    web: {
      policies: ['KV'],
      serviceIdentities: [
        { serviceName: 'web', datacenters: ['dc2'] },
        { serviceName: 'api' },
        { serviceName: 'web', datacenters: ['dc1'] },
      ],
    },
  },
  authMethods: {
    k8s: {
      type: 'kubernetes',
      config: { host: HOST, caCert: selfSigned(), serviceAccountJwt },
      bindingRules,
    },
  },
});

it('A1: marks what it makes, writes nothing the second time, and puts back changes made by hand', async () => {
  const keys = basic();
  await sync(keys);
  const wanted = await snapshot();
  expect((await objectsOf('policy'))[0].Description).toBe('Reads [keys] [steward/1 prod/apps]');
  await expectQuiet(keys, { prune: true });
  // Five lists, two objects, and a look for the ledger.
  expect(proxy.calls).toHaveLength(5 + 2 + 1);

  const [method] = await objectsOf('auth-method');
  await api('PUT', 'acl/auth-method/k8s', {
    ...method,
    Config: { ...method.Config, ServiceAccountJWT: jwt('canary22') },
  });
  await api('DELETE', `acl/policy/${(await objectsOf('policy'))[0].ID}`);
  await api('PUT', 'acl/binding-rule', { AuthMethod: 'k8s', BindType: 'service', BindName: 'intruder' });
  expect(JSON.stringify(await sync(keys))).not.toContain('canary');
  expect(await snapshot()).toEqual(wanted);
  await expectQuiet(keys);
});

it('A1: a service that is given twice holds wherever either entry says', async () => {
  const serviceIdentities = [{ serviceName: 'web' }, { serviceName: 'web', datacenters: ['dc1'] }];
  await sync({ roles: { web: { serviceIdentities } } });
  expect((await objectsOf('role'))[0].ServiceIdentities).toEqual([{ ServiceName: 'web' }]);
  await expectQuiet({ roles: { web: { serviceIdentities } } });
});

it('names the version that a type of method or of rule needs', async () => {
  const { k8s } = basic([{ selector: '', bindType: 'node', bindName: 'a' }]).authMethods;
  const ci = { type: 'jwt', config: { jwtValidationPubKeys: PUBLIC_KEY } };
  const { failures } = await attempt({ authMethods: { k8s, ci } });
  expect(failures.map(({ message }) => message).join()).toMatch(
    /^(?=.*`jwt` needs Consul 1.8)(?=.*`node` needs Consul 1.8.1)/,
  );
});

it('A3: adopts a policy under its old id and in any case, unless another manifest owns it', async () => {
  const { ID } = await api('PUT', 'acl/policy', { Name: 'Shared', Rules: READ });
  await sync({ policies: { shared: { rules: READ } } });
  expect(await objectsOf('policy')).toMatchObject([{ ID, Rules: READ }]);
  const { failures } = await attempt(
    { policies: { SHARED: { rules: WRITE } } },
    { name: 'other', prune: true },
  );
  expect(failures[0].message).toContain('belongs to prod/apps');
});

it('A3: prunes only its own, and not what a token holds', async () => {
  await api('PUT', 'acl/policy', { Name: 'manual', Rules: READ });
  await sync(basic());
  const { AccessorID } = await api('PUT', 'acl/token', { Roles: [{ Name: 'web' }] });
  expect((await attempt({}, { prune: true })).outcomes).toEqual([
    'applied delete binding rule k8s -> role web',
    'applied delete auth method k8s',
    'blocked delete role web',
    'blocked delete policy kv',
  ]);
  await api('DELETE', `acl/token/${AccessorID}`);
  await sync({}, { prune: true });
  expect(await snapshot()).toEqual([expect.stringContaining('manual')]);
});

it('A3: three syncs at once all succeed, and leave one of everything', async () => {
  const keys = basic([rule('a'), rule('b')]);
  await Promise.all([sync(keys), sync(keys), sync(keys)]);
  expect(await snapshot()).toHaveLength(5);
  await expectQuiet(keys);
});

it.each([
  ['is refused', { status: 500, body: 'no' }],
  ['loses its reply', 'lose'],
] as const)('converges on a rerun, whichever write %s', async (_what, verdict) => {
  const keys = basic();
  await sync(keys);
  const wanted = await snapshot();
  for (const failing of [0, 1, 2, 3]) {
    await wipe();
    let seen = 0;
    proxy.onCall = ({ method }) => (method !== 'GET' && seen++ === failing ? verdict : 'pass');
    expect((await attempt(keys)).failures).toHaveLength(verdict === 'lose' ? 0 : 1);
    proxy.reset();
    await sync(keys);
    expect(await snapshot()).toEqual(wanted);
  }
});

it('never takes "ACL not found", or the lists of a weak token, for an absent object', async () => {
  const keys = basic();
  await sync(keys);
  proxy.reset();
  proxy.onCall = ({ path }) =>
    path.startsWith('/v1/acl/policy/') ? { status: 403, body: 'ACL not found' } : 'pass';
  expect((await attempt(keys)).failures).toMatchObject([{ subject: 'apps: policy kv', code: 'denied' }]);
  const { SecretID } = await api('PUT', 'acl/token', {});
  expect((await attempt({ ...keys, credential: SecretID })).failures).toMatchObject([
    { subject: 'apps', code: 'denied' },
  ]);
  expect(writes()).toEqual([]);
});

it("refuses to change a method's type, and says which Consul a key needs", async () => {
  await sync(basic());
  const { failures } = await attempt({
    roles: { agent: { nodeIdentities: [{ nodeName: 'a', datacenter: 'dc1' }] } },
    authMethods: { k8s: { type: 'jwt', config: { jwtValidationPubKeys: PUBLIC_KEY }, bindingRules: [] } },
  });
  expect(failures.map(({ message }) => message)).toEqual([
    expect.stringContaining('needs Consul 1.8.1'),
    expect.stringContaining("cannot change a method's type"),
  ]);
  expect(await objectsOf('binding-rule')).toHaveLength(1);
});

it('S1: imports what was made by hand without its secret, and applying that changes only descriptions', async () => {
  const Config = { host: HOST, CACert: selfSigned(), ServiceAccountJWT: jwt('canary33') };
  await api('PUT', 'acl/policy', { Name: 'kv', Rules: READ });
  await api('PUT', 'acl/role', {
    Name: 'web',
    Policies: [{ Name: 'kv' }],
    ServiceIdentities: [{ ServiceName: 'web' }],
  });
  await api('PUT', 'acl/auth-method', { Name: 'k8s', Type: 'kubernetes', Config });
  await api('PUT', 'acl/binding-rule', {
    AuthMethod: 'k8s',
    BindType: 'service',
    BindName: '${serviceaccount.name}',
  });
  const run = startRun(manifestWith({}), { aws });
  const keys = await importAcl(run, run.manifest.clusters[0]);
  expect(JSON.stringify([keys, run.logs])).not.toContain('canary');

  putSecret('prod/apps/auth-methods/k8s', JSON.stringify({ serviceAccountJwt: jwt('canary33') }));
  const { changes } = await sync(keys);
  expect(changes.map(({ fields }) => fields.map(({ field }) => field).join())).toEqual(
    Array(4).fill('owner'),
  );
  expect(await namesOf('policy')).toEqual(['kv']);
  await expectQuiet(keys);
});

/** Consul 1.7.3 refuses these, so only the requests are checked, against the names and types of Consul's API. */
describe('what a later Consul is sent', () => {
  async function requestsFor(keys: object) {
    proxy.onCall = ({ method, body }) =>
      method === 'PUT'
        ? { status: 200, body: { ...JSON.parse(body), CreateIndex: 1, ModifyIndex: 1 } }
        : 'pass';
    await sync(keys);
    return writes().map(({ body }) => JSON.parse(body));
  }
  const Description = '[steward/1 prod/apps]';

  it('a jwt method, with one issuer as text, leeway in nanoseconds and no MaxTokenTTL of its own', async () => {
    const config = {
      jwksUrl: 'https://nomad.invalid/.well-known/jwks.json',
      jwtSupportedAlgs: 'RS256',
      boundIssuer: ['https://nomad.invalid'],
      clockSkewLeeway: '1m',
      claimMappings: { nomad_service: 'service' },
    };
    const bindingRules = [
      { bindType: 'templated-policy', bindName: 'builtin/service', bindVars: { name: '${value.service}' } },
    ];
    const keys = { authMethods: { nomad: { type: 'jwt', config, bindingRules } } };
    const [method, sentRule] = await requestsFor(keys);
    expect(method).toEqual({
      Name: 'nomad',
      Type: 'jwt',
      Description,
      Config: {
        JWKSURL: config.jwksUrl,
        JWTSupportedAlgs: ['RS256'],
        BoundIssuer: 'https://nomad.invalid',
        ClockSkewLeeway: 60e9,
        ClaimMappings: { nomad_service: 'service' },
      },
    });
    expect(sentRule).toEqual({
      AuthMethod: 'nomad',
      Description,
      BindType: 'templated-policy',
      BindName: 'builtin/service',
      BindVars: { Name: '${value.service}' },
    });

    // Consul returns both as they were sent.
    const indexes = { CreateIndex: 1, ModifyIndex: 1 };
    const replies = {
      '/v1/acl/auth-methods': [{ ...method, ...indexes, Config: undefined }],
      '/v1/acl/auth-method/nomad': { ...method, ...indexes },
      '/v1/acl/binding-rules': [{ ...sentRule, ...indexes, ID: 'a' }],
    };
    proxy.onCall = ({ path }) => (replies[path] ? { status: 200, body: replies[path] } : 'pass');
    expect(await plan(keys)).toMatchObject({ changes: [], failures: [] });
  });

  it('an oidc method', async () => {
    const config = {
      oidcDiscoveryUrl: 'https://idp.invalid/',
      oidcClientId: 'consul',
      oidcClientSecret: 'shh',
      oidcAcrValues: 'mfa',
      listClaimMappings: { groups: 'groups' },
      allowedRedirectUris: 'http://localhost:8550/oidc/callback',
      verboseOidcLogging: true,
    };
    const namespaceRules = [{ selector: 'a in list.groups', bindNamespace: 'a' }];
    const sso = {
      type: 'oidc',
      displayName: 'SSO',
      maxTokenTtl: '1d',
      tokenLocality: 'global',
      namespaceRules,
      config,
    };
    expect(await requestsFor({ authMethods: { sso } })).toEqual([
      {
        Name: 'sso',
        Type: 'oidc',
        Description,
        DisplayName: 'SSO',
        MaxTokenTTL: '24h',
        TokenLocality: 'global',
        NamespaceRules: [{ Selector: 'a in list.groups', BindNamespace: 'a' }],
        Config: {
          OIDCDiscoveryURL: 'https://idp.invalid/',
          OIDCClientID: 'consul',
          OIDCClientSecret: 'shh',
          OIDCACRValues: ['mfa'],
          ListClaimMappings: { groups: 'groups' },
          AllowedRedirectURIs: ['http://localhost:8550/oidc/callback'],
          VerboseOIDCLogging: true,
        },
      },
    ]);
  });

  it('an aws-iam method', async () => {
    const Config = {
      BoundIAMPrincipalARNs: ['arn:aws:iam::123456789012:role/*'],
      EnableIAMEntityDetails: true,
      IAMEntityTags: ['service'],
      ServerIDHeaderValue: 'consul',
      MaxRetries: 3,
      IAMEndpoint: 'https://iam.invalid/',
      STSEndpoint: 'https://sts.invalid/',
      AllowedSTSHeaderValues: ['X-Extra'],
    };
    expect(await requestsFor({ authMethods: { iam: { type: 'aws-iam', config: Config } } })).toEqual([
      { Name: 'iam', Type: 'aws-iam', Description, Config },
    ]);
  });

  it('a role with a node identity and a templated policy', async () => {
    const agent = {
      nodeIdentities: { nodeName: 'web-1', datacenter: 'dc1' },
      templatedPolicies: { templateName: 'builtin/service', templateVariables: { name: 'web' } },
    };
    expect(await requestsFor({ roles: { agent } })).toEqual([
      {
        Name: 'agent',
        Description,
        NodeIdentities: [{ NodeName: 'web-1', Datacenter: 'dc1' }],
        TemplatedPolicies: [{ TemplateName: 'builtin/service', TemplateVariables: { Name: 'web' } }],
      },
    ]);
  });
});
