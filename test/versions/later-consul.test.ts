import { generateKeyPairSync } from 'node:crypto';
import { beforeEach, describe, expect, it } from 'vitest';
import {
  agent,
  api,
  attempt,
  expectQuiet,
  imported,
  namesOf,
  objectsOf,
  plan,
  proxy,
  PUBLIC_KEY,
  putSecret,
  sync,
  useCluster,
  writes,
} from '../acl/cluster.ts';
import { startLaterConsul } from '../support/later-consul/start.ts';
import { AFTER_GRACE, startEstate, statesIn } from '../tokens/estate.ts';
import { productOf, type Product } from '../tokens/products.ts';

// Modelled, not run: see test/support/later-consul.
useCluster('consul', startLaterConsul);

const fieldsIn = ({ changes }) => changes.flatMap(({ fields }) => fields.map(({ field }) => field));
const web = { templateName: 'builtin/service', templateVariables: { name: 'web' } };
const jwt = { Name: 'ci', Type: 'jwt', Config: { JWTValidationPubKeys: [PUBLIC_KEY], BoundIssuer: 'ci' } };
const declaredJwt = { type: 'jwt', config: { jwtValidationPubKeys: PUBLIC_KEY, boundIssuer: 'ci' } };

/** Kills the credential just before the first deletion reaches the server. */
async function dyingCredential(through = proxy) {
  const { AccessorID, SecretID } = await api('PUT', 'acl/token', {
    Policies: [{ Name: 'global-management' }],
  });
  through.onCall = async ({ method }) => {
    if (method === 'DELETE') await api('DELETE', `acl/token/${AccessorID}`);
    return 'pass';
  };
  return SecretID;
}

describe('tokens', () => {
  let consul: Product;
  beforeEach(async () => {
    consul = productOf('consul', agent);
    await consul.addPolicy('reader');
  });

  it('T5, S1: one with later grants is healthy by the list alone, whose secrets go nowhere', async () => {
    const ci = {
      policies: 'reader',
      nodeIdentities: { nodeName: 'a', datacenter: 'dc1' },
      templatedPolicies: [
        { ...web, datacenters: 'dc1' },
        { ...web, datacenters: 'dc2' },
        { templateName: 'builtin/dns' },
      ],
    };
    const estate = await startEstate(consul, { tokens: { ci } });
    expect((await estate.rotate()).failures).toEqual([]);
    const swept = await estate.sweep();
    expect([statesIn(swept), swept.rotated]).toEqual([{ 'c/ci': 'healthy' }, []]);
    expect(JSON.stringify(swept)).not.toContain(estate.stored().secret_id);
  });

  it('T2, T5: a replaced one is revoked, and one that was deleted is replaced', async () => {
    const estate = await startEstate(consul);
    await estate.rotate();
    const old = estate.stored();
    await estate.rotate();
    expect((await estate.sweep({ ahead: AFTER_GRACE })).failures).toEqual([]);
    expect(await consul.works(old.secret_id)).toBe(false);
    await consul.remove(estate.stored().accessor_id);
    expect(await estate.sweep()).toMatchObject({ rotated: ['c/ci'], failures: [] });
    expect(await consul.works(estate.stored().secret_id)).toBe(true);
  });

  it('the 404 that a dead credential gets is no revocation', async () => {
    const estate = await startEstate(consul);
    await estate.rotate();
    await estate.rotate();
    estate.declared.credential = await dyingCredential(estate.toCluster);
    const { revoked, failures } = await estate.sweep({ ahead: AFTER_GRACE });
    expect([revoked, failures.length, (await estate.live()).length]).toEqual([[], 1, 2]);
  });
});

describe('ACL objects', () => {
  it('A1: every later type and field converges, and is pruned', async () => {
    const keys = {
      policies: { kv: { rules: '' } },
      roles: { agent: { nodeIdentities: { nodeName: 'a', datacenter: 'dc1' }, templatedPolicies: web } },
      authMethods: {
        ci: {
          ...declaredJwt,
          config: { ...declaredJwt.config, claimMappings: { service: 'service', team: 'team' } },
          displayName: 'CI',
          maxTokenTtl: '1h',
          tokenLocality: 'global',
          tokenNameFormat: 'ci-${auth_method_name}',
          bindingRules: [
            {
              bindType: 'templated-policy',
              bindName: 'builtin/service',
              bindVars: { name: '${value.service}' },
            },
            { bindType: 'policy', bindName: 'kv', selector: 'value.team == "web"' },
          ],
        },
        iam: { type: 'aws-iam', config: { boundIamPrincipalArns: 'arn:aws:iam::123456789012:role/web' } },
      },
    };
    await sync(keys);
    await expectQuiet(keys);
    expect((await sync({}, { prune: true })).changes).toHaveLength(6);
  });

  it('A1: entries that differ only in their datacenters lose nothing to the way that Consul merges them', async () => {
    const role = {
      serviceIdentities: [{ serviceName: 'web' }, { serviceName: 'web', datacenters: 'dc1' }],
      templatedPolicies: ['dc1', 'dc2'].map((datacenters) => ({ ...web, datacenters })),
    };
    await sync({ roles: { web: role } });
    const [{ ServiceIdentities, TemplatedPolicies }] = await objectsOf('role');
    expect(ServiceIdentities).toEqual([{ ServiceName: 'web' }]);
    expect(TemplatedPolicies).toMatchObject([{ Datacenters: ['dc1', 'dc2'] }]);
    await expectQuiet({ roles: { web: role } });
  });

  it('a deletion that loses its reply succeeds, and one whose credential died does not', async () => {
    await sync({ policies: { a: { rules: '' } } });
    let deletions = 0;
    proxy.onCall = ({ method }) => (method === 'DELETE' && deletions++ === 0 ? 'lose' : 'pass');
    await sync({ policies: { b: { rules: '' } } }, { prune: true });
    expect(deletions).toBe(2);

    const { outcomes, failures } = await attempt({ credential: await dyingCredential() }, { prune: true });
    expect([outcomes, await namesOf('policy')]).toEqual([['failed delete policy b'], ['b']]);
    expect(failures[0].message).toContain("the cluster's credential");
  });
});

describe('adopting a method', () => {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const PemKey = privateKey.export({ type: 'pkcs8', format: 'pem' });
  const oidc = {
    OIDCDiscoveryURL: 'https://idp.invalid/',
    OIDCClientID: 'consul',
    OIDCClientUsePKCE: false,
    OIDCClientAssertion: { PrivateKey: { PemKey } },
  };
  const sso = {
    Name: 'sso',
    Type: 'oidc',
    MaxTokenTTL: '1h',
    TokenNameFormat: 'sso-${value.user}',
    Config: oidc,
  };
  const lenient = { ...jwt, Config: { ...jwt.Config, ExpirationLeeway: -1, ClockSkewLeeway: 60 } };
  const settings = async () =>
    (await objectsOf('auth-method')).map((method) => ({ ...method, Description: '', ModifyIndex: 0 }));

  it('by import keeps every setting', async () => {
    for (const method of [lenient, sso]) await api('PUT', 'acl/auth-method', method);
    const before = await settings();
    const { keys, logs } = await imported();
    expect(JSON.stringify([keys, logs])).not.toContain('PRIVATE KEY');
    putSecret('prod/apps/auth-methods/sso', JSON.stringify({ pemKey: PemKey }));
    expect(fieldsIn(await sync(keys))).toEqual(['owner', 'owner']);
    expect(await settings()).toEqual(before);
    await expectQuiet(keys);
  });

  it('by a declaration that lacks settings shows each in the plan', async () => {
    for (const method of [lenient, sso]) await api('PUT', 'acl/auth-method', method);
    const config = { oidcDiscoveryUrl: oidc.OIDCDiscoveryURL, oidcClientId: 'consul' };
    const planned = await plan({
      authMethods: { ci: declaredJwt, sso: { type: 'oidc', maxTokenTtl: '1h', config } },
    });
    expect(fieldsIn(planned).toSorted()).toEqual([
      'config.clockSkewLeeway',
      'config.expirationLeeway',
      'config.oidcClientAssertion.privateKey.pemKey',
      'config.oidcClientUsePkce',
      'owner',
      'owner',
      'tokenNameFormat',
    ]);
    expect(JSON.stringify(planned)).not.toContain('PRIVATE KEY');
  });

  it('with settings that Steward has never heard of shows them masked, and imports without them', async () => {
    await api('PUT', 'acl/auth-method', {
      ...jwt,
      Config: { ...jwt.Config, Strict: false, Pepper: 'canary' },
    });
    proxy.onCall = async ({ method, path }) =>
      method === 'GET' && path === '/v1/acl/auth-method/ci'
        ? { status: 200, body: { ...(await api('GET', 'acl/auth-method/ci')), Quota: 5, Unset: 0 } }
        : 'pass';
    const { keys, logs } = await imported();
    expect(logs.map((line) => /`(.*)`/.exec(line)?.[1]).toSorted()).toEqual([
      'Quota',
      'config.Pepper',
      'config.Strict',
    ]);
    const applied = await sync({ ...keys, adopt: ['auth-method/ci'] });
    expect(fieldsIn(applied).toSorted()).toEqual(['Quota', 'config.Pepper', 'config.Strict', 'owner']);
    expect(JSON.stringify([keys, logs, applied])).not.toContain('canary');

    // A field that the server goes on filling in is no reason to write.
    const earlier = writes().length;
    expect([(await sync(keys)).changes, writes().length]).toEqual([[], earlier]);
  });
});
