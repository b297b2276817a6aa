import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { aclSecrets, aclWarnings } from '../../../lib/manifest/acl.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { manifestSchema } from '../../../lib/manifest/schema.ts';
import { selfSigned } from '../../acl/certificate.ts';
import { bind, jwtMethod, oidcMethod, PUBLIC_KEY, READ } from '../../acl/declarations.ts';
import { folderWith } from '../../support/steward.ts';

const manifestOf = (keys: object, type = 'nomad') => ({
  name: 'prod',
  clusters: { apps: { type, ...keys } },
});
const clusterOf = (keys: object, type?: string): any =>
  loadManifest(manifestOf(keys, type)).manifest.clusters[0];
const method = (sso: object) => ({ authMethods: { sso } });
const assertion = (oidcClientAssertion: object) => method(oidcMethod({ oidcClientAssertion }));
const consulJwt = (config: object, rest: object = {}) => method({ type: 'jwt', config, ...rest });

function loadWith(file: unknown, sso: object, type?: string) {
  const folder = folderWith({ 'sso.json': file, 'steward.json': manifestOf(method(sso), type) });
  const loaded = loadManifest(join(folder, 'steward.json'));
  return { ...loaded, config: (loaded.manifest.clusters[0] as any).authMethods.sso.config };
}

describe('config.from', () => {
  const sso = (config: object = {}) => ({
    type: 'oidc',
    max_token_ttl: '10m0s',
    config: { from: 'sso.json', ...config },
  });
  const file = {
    OIDCDiscoveryURL: 'https://idp.invalid/tenant/',
    OIDCClientID: 'nomad',
    OIDCClientSecret: 'redacted',
    OIDCScopes: [''],
    OIDCClientAssertion: null,
    JWKSURL: '',
    BoundIssuer: 'https://idp.invalid',
    ExpirationLeeway: 60e9,
    ClockSkewLeeway: '',
    ListClaimMappings: { 'http://nomad.internal/Roles': 'roles', 'cognito:groups': 'groups' },
  };

  it("reads Nomad's file as people save it, under the keys beside it, and carries it in the deployment", () => {
    const saved = `\uFEFF${JSON.stringify(file, undefined, 2).replaceAll('\n', '\r\n')}`;
    const { config, document, localSecrets, manifest } = loadWith(
      saved,
      sso({ oidcClientSecret: { secret: 'idp' } }),
    );
    expect(config).toMatchObject({
      oidcDiscoveryUrl: file.OIDCDiscoveryURL,
      oidcClientSecret: { secret: 'idp' },
      boundIssuer: [file.BoundIssuer],
      expirationLeeway: '1m',
      listClaimMappings: file.ListClaimMappings,
    });
    expect(localSecrets).toEqual([]);
    expect(manifestSchema.parse(JSON.parse(JSON.stringify(document)))).toEqual(manifest);
  });

  it('warns of other keys that Nomad would drop, at any depth, but not beside the file', () => {
    const OIDCClientAssertion = { KeySource: 'client_secret', Algorithm: 'HS256' };
    const dropping = { ...file, OIDCClientSecret: 'a', VerboseOIDCLogging: true, OIDCClientAssertion };
    expect(loadWith(dropping, sso()).warnings).toEqual([
      expect.stringMatching(/VerboseOIDCLogging is not a known key, and is ignored.*verboseLogging/),
      expect.stringMatching(/Algorithm is not a known key, and is ignored.*keyAlgorithm/),
    ]);
    expect(() => loadWith(dropping, sso({ verbose: true }))).toThrow(/verbose is not a known key\./);
  });

  it('S1: tells a deployment of a secret that the file holds', () => {
    expect(loadWith({ ...file, OIDCClientSecret: 'canary' }, sso()).localSecrets).toEqual([
      expect.stringMatching(/sso\.json:1: .*oidcClientSecret is a secret/),
    ]);
  });

  it.each([['https://idp.invalid'], [['https://idp.invalid']]])(
    "takes %j as Consul's BoundIssuer",
    (BoundIssuer) => {
      const { config } = loadWith(
        { JWKSURL: 'https://idp.invalid/keys', BoundIssuer },
        { type: 'JWT', config: { from: 'sso.json' } },
        'consul',
      );
      expect(config.boundIssuer).toEqual(['https://idp.invalid']);
    },
  );

  it.each([
    ['a left-over secret', file, /sso\.json:1: .*oidcClientSecret .*"redacted"/],
    [
      'a misspelt restriction',
      { ...file, BoundAudience: 'a' },
      /BoundAudience is not a known key.*boundAudiences/,
    ],
    ["Vault's restriction", { ...file, bound_claims: { a: 'b' } }, /bound_claims is not a known key/],
    ["Consul's restriction", { ...file, JWTSupportedAlgs: 'RS256' }, /JWTSupportedAlgs is not a known key/],
    [
      'a placeholder',
      { ...file, OIDCDiscoveryURL: 'https://<AUTH0_DOMAIN>/' },
      /oidcDiscoveryUrl .*placeholder/,
    ],
    [
      'an audience that was never filled in',
      { ...file, BoundAudiences: [''] },
      /boundAudiences\[0\] is empty/,
    ],
    ['a trailing comma', '{\n"OIDCClientID": "a",\n}', /sso\.json:3:1: not valid JSON/],
  ])('refuses %s, and says where', (_what, content, message) => {
    expect(() => loadWith(content, sso())).toThrow(message);
  });
});

it("takes Terraform's names for keys", () => {
  const certificate = selfSigned();
  const config = {
    jwks_url: 'https://a.invalid',
    bound_issuers: 'a',
    discovery_ca_pems: certificate + certificate,
  };
  expect(
    clusterOf({
      policies: { a: { rules_hcl: READ } },
      auth_methods: { a: { type: 'jwt', max_token_ttl: '1h', config } },
    }),
  ).toMatchObject({
    policies: { a: { rules: READ } },
    authMethods: {
      a: { type: 'JWT', config: { boundIssuer: ['a'], discoveryCaPem: [certificate + certificate] } },
    },
  });
});

const ecKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
  type: 'pkcs8',
  format: 'pem',
});
const onServer = { pemKeyFile: '/etc/key.pem' };

it.each([
  [
    'a cut-off key',
    method(jwtMethod([], { jwtValidationPubKeys: PUBLIC_KEY.slice(0, 90) })),
    /\[0\] is not a public key/,
  ],
  [
    'a private key as a public one',
    method(jwtMethod([], { jwtValidationPubKeys: ecKey })),
    /is not a public key/,
  ],
  [
    'a key as a certificate',
    method(jwtMethod([], { jwksCaCert: PUBLIC_KEY })),
    /jwksCaCert is not a certificate/,
  ],
  [
    'an unknown algorithm',
    method(jwtMethod([], { signingAlgs: 'HS256' })),
    /signingAlgs\[0\] must be one of: RS256/,
  ],
  [
    'an unmapped bind name',
    method(jwtMethod([bind('a', 'x-${value.teem}')])),
    /bindName uses \$\{value.teem\}/,
  ],
  ['a list as a bind name', method(jwtMethod([bind('a', '${list.team}')])), /bindName uses \$\{list.team\}/],
  [
    'an unmapped token name',
    method({ ...jwtMethod(), tokenNameFormat: '${value.mail}' }),
    /tokenNameFormat uses/,
  ],
  [
    'twin rules',
    method(jwtMethod([bind('a', 'x'), { ...bind('a', 'x'), description: 'b' }])),
    /\[1\] is the twin/,
  ],
  ['a named management rule', method(jwtMethod([bind('a', 'x', 'management')])), /bindName means nothing/],
  ['a rule with no name', method(jwtMethod([bind('a', '')])), /bindName is missing/],
  [
    'a JWT method with no keys',
    method(jwtMethod([], { jwtValidationPubKeys: [] })),
    /config needs `jwksUrl`/,
  ],
  [
    'an OIDC method with no client',
    method(oidcMethod({ oidcClientId: undefined })),
    /needs .*`oidcClientId`/,
  ],
  ['a method with no TTL', method({ ...jwtMethod(), maxTokenTtl: undefined }), /maxTokenTtl is missing/],
  ['an assertion with no secret', assertion({ keySource: 'client_secret' }), /needs `oidcClientSecret`/],
  ['an assertion with no key', assertion({ keySource: 'private_key' }), /takes `privateKey`/],
  ['an HMAC with a key', assertion({ keySource: 'nomad', keyAlgorithm: 'HS256' }), /keyAlgorithm must start/],
  [
    'an EC key',
    assertion({ keySource: 'private_key', privateKey: { pemKey: ecKey, keyId: 'a' } }),
    /not an RSA private/,
  ],
  [
    'a key with no name',
    assertion({ keySource: 'private_key', privateKey: onServer }),
    /exactly one of `keyId`/,
  ],
  [
    'a thumbprint with no certificate',
    assertion({ keySource: 'private_key', privateKey: { ...onServer, keyId: 'a', keyIdHeader: 'x5t' } }),
    /keyIdHeader must be kid/,
  ],
  [
    'two defaults',
    { authMethods: { a: { ...jwtMethod(), default: true }, b: { ...jwtMethod(), default: 'yes' } } },
    /b.default is also set on "a"/,
  ],
  ['a name that Nomad refuses', { policies: { read_only: { rules: READ } } }, /letters, digits and -/],
  ['a long description', { roles: { a: { policies: 'a', description: 'é'.repeat(129) } } }, /256 bytes/],
  [
    'a task with no group',
    { policies: { a: { rules: READ, jobAcl: { jobId: 'a', task: 'b' } } } },
    /needs `group`/,
  ],
  ['a built-in pool', { nodePools: { default: {} } }, /built into Nomad/],
])('refuses %s on Nomad, and quotes no key', (_what, keys, message) => {
  expect(() => clusterOf(keys)).toThrow(message);
  expect(() => clusterOf(keys)).not.toThrow(/-----/);
});

it.each([
  ['two issuers', consulJwt({ jwksUrl: 'https://a.invalid', boundIssuer: ['a', 'b'] }), /only one issuer/],
  [
    'two sources of keys',
    consulJwt({ jwksUrl: 'https://a.invalid', jwtValidationPubKeys: PUBLIC_KEY }),
    /exactly one/,
  ],
  [
    "another type's key",
    consulJwt({ jwksUrl: 'https://a.invalid', Host: 'a' }),
    /config.Host is not a known key/,
  ],
  ['an unknown type', method({ type: 'ldap' }), /jwt, oidc, kubernetes, aws-iam/],
  ['one name in two cases', { roles: { web: {}, Web: {} } }, /same name as "web"/],
  ['a built-in policy', { policies: { 'global-management': { rules: '' } } }, /built into Consul/],
])('refuses %s on Consul', (_what, keys, message) => {
  expect(() => clusterOf(keys, 'consul')).toThrow(message);
});

it('warns of what is valid and seldom meant, and of nothing else', () => {
  const open = jwtMethod([{ bindType: 'management', selector: '' }], { boundAudiences: [] });
  expect(aclWarnings(clusterOf({ ...method(open), policies: { anonymous: { rules: READ } } }))).toEqual([
    expect.stringContaining('management rule with an empty selector'),
    expect.stringContaining('neither `boundIssuer` nor `boundAudiences`'),
    expect.stringContaining('policy anonymous'),
  ]);
  expect(aclWarnings(clusterOf(method(jwtMethod([bind('ops', '', 'management')]))))).toEqual([]);

  const consul = (jwksUrl: string, rest?: object) =>
    aclWarnings(clusterOf(consulJwt({ jwksUrl, boundAudiences: 'a' }, rest), 'consul'));
  const nomadKeys = 'https://servers.invalid:4646/.well-known/jwks.json';
  expect(consul(nomadKeys, { maxTokenTtl: '1h' })).toEqual([expect.stringContaining('trusts Nomad')]);
  expect([...consul(nomadKeys), ...consul('https://idp.invalid/keys', { maxTokenTtl: '1h' })]).toEqual([]);
});

it("lists every secret that a sync reads, and takes no user's key for one", () => {
  const privateKey = { pemKey: { secret: 'key' }, keyId: 'a' };
  const cluster = clusterOf({
    namespaces: { a: { meta: { secret: 'no' } } },
    policies: { rules: { rules: { secret: 'rules' } } },
    ...method(
      oidcMethod({
        oidcClientSecret: { secret: 'idp', field: 'secret' },
        discoveryCaPem: [{ secret: 'ca' }],
        claimMappings: { secret: 'no', rules: 'no' },
        oidcClientAssertion: { keySource: 'private_key', privateKey },
      }),
    ),
  });
  expect(
    aclSecrets(cluster)
      .map(({ secret }) => secret)
      .toSorted(),
  ).toEqual(['ca', 'idp', 'key', 'rules']);
});
