import { createHash, generateKeyPairSync, randomUUID, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { outgoingEvents } from '../../events/outgoing.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { hasNomad110 } from '../support/nomad-version.ts';
import { selfSigned } from './certificate.ts';
import {
  api,
  aws,
  bind,
  expectQuiet,
  jwtMethod,
  logIn,
  manifestWith,
  namesOf,
  objectWrites,
  oidcMethod,
  proxy,
  putSecret,
  READ,
  sync,
  useCluster,
  WRITE,
  writes,
} from './cluster.ts';
import { browse, CALLBACK, startIdentityProvider } from './identity-provider.ts';

useCluster('nomad');

const grants = {
  policies: { read: { rules: READ }, write: { rules: WRITE } },
  roles: { engineers: { policies: ['read'] }, admins: { policies: ['write'] } },
};
const ENGINEER = { Type: 'client', Roles: [{ Name: 'engineers' }] };

const withSso = (issuer: string, config: object) => ({
  ...grants,
  authMethods: {
    sso: {
      ...oidcMethod({
        oidcDiscoveryUrl: issuer,
        oidcScopes: ['groups'],
        allowedRedirectUris: [CALLBACK],
        listClaimMappings: { groups: 'groups' },
        ...config,
      }),
      bindingRules: ['engineers', 'admins'].map((name) => ({
        selector: `${name} in list.groups`,
        bindType: 'role',
        bindName: name,
      })),
    },
  },
});

async function logInWithBrowser() {
  const request = { AuthMethodName: 'sso', RedirectURI: CALLBACK, ClientNonce: randomUUID() };
  const reply = await browse((await api('POST', 'acl/oidc/auth-url', request, '')).AuthURL);
  const proof = { State: reply.get('state'), Code: reply.get('code'), Iss: reply.get('iss') };
  return api('POST', 'acl/oidc/complete-auth', { ...request, ...proof }, '');
}

const example = (name: string) =>
  JSON.parse(readFileSync(packagePath('events/examples', `sync-acl.${name}.json`), 'utf8'));

it('gives a JWT login exactly the role that is bound to it', async () => {
  await sync({
    ...grants,
    authMethods: { ci: jwtMethod([bind('web', 'engineers'), bind('ops', 'admins')]) },
  });
  const token = await logIn('web');
  expect(token).toMatchObject(ENGINEER);
  expect(token.Policies ?? []).toEqual([]);
  expect(await api('GET', 'jobs', undefined, token.SecretID)).toEqual([]);
  await expect(api('DELETE', 'job/web', undefined, token.SecretID)).rejects.toThrow(/403/);
  expect(await logIn('strangers')).toBeUndefined();
});

describe('an OIDC login', () => {
  it.runIf(hasNomad110)('succeeds with PKCE at a provider that demands it', async () => {
    const { issuer } = await startIdentityProvider({ client_secret: 'one' }, { requirePkce: true });
    await sync(withSso(issuer, { oidcClientSecret: 'one' }));
    await expect(logInWithBrowser()).rejects.toThrow(/PKCE/);
    await sync(withSso(issuer, { oidcClientSecret: 'one', oidcEnablePkce: true }));
    expect(await logInWithBrowser()).toMatchObject(ENGINEER);
  });

  it.runIf(hasNomad110)(
    'succeeds with an assertion signed by a private key, named by its id or by its certificate',
    async () => {
      const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
      const pem = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
      putSecret('idp/key', pem);
      const pemCert = selfSigned(pem);
      const thumbprint = createHash('sha256').update(new X509Certificate(pemCert).raw).digest('base64url');
      const { issuer } = await startIdentityProvider({
        token_endpoint_auth_method: 'private_key_jwt',
        jwks: { keys: [{ ...publicKey.export({ format: 'jwk' }), kid: 'k1', 'x5t#S256': thumbprint }] },
      });
      for (const name of [{ keyId: 'k1' }, { pemCert }]) {
        const oidcClientAssertion = {
          keySource: 'private_key',
          privateKey: { pemKey: { secret: 'idp/key' }, ...name },
        };
        await sync(withSso(issuer, { oidcClientAssertion }));
        expect(await logInWithBrowser()).toMatchObject(ENGINEER);
        expect((await expectQuiet(withSso(issuer, { oidcClientAssertion }))).warnings).toEqual([]);
      }
    },
  );

  it('A1, S1: succeeds with a client secret, and after its change has cost the function one write', async () => {
    const { issuer, register } = await startIdentityProvider({ client_secret: 'canary-one' });
    const change = putSecret('idp/nomad', 'canary-one');
    const keys = withSso(issuer, {
      oidcClientSecret: { secret: 'idp/nomad' },
      claimMappings: { sub: 'user', iss: 'issuer' },
    });
    const syncer = deployFunction(aws, manifestWith(keys), 'sync-acl');
    const replies = [await syncer.invoke(example('by-hand'))];
    expect(await logInWithBrowser()).toMatchObject(ENGINEER);

    register({ client_secret: 'canary-two' });
    await expect(logInWithBrowser()).rejects.toThrow(/invalid_client/);
    change('canary-two');
    proxy.reset();
    replies.push(await syncer.invoke(example('secret-updated')), await syncer.invoke({}));
    expect(objectWrites().map(({ path }) => path)).toEqual(['/v1/acl/auth-method/sso']);
    expect(await logInWithBrowser()).toMatchObject(ENGINEER);

    expect(aws.events.map(({ DetailType }) => DetailType)).toEqual(['ACL Changed', 'ACL Changed']);
    expect(aws.events[1].Detail).toEqual({
      steward: 'prod',
      cluster: 'apps',
      startedBy: 'secret',
      changes: [expect.objectContaining({ kind: 'auth method', name: 'sso', action: 'update' })],
    });
    expect(JSON.stringify([replies, syncer.logs, aws.events])).not.toContain('canary');
  });
});

it('the function writes nothing on a dry run or a misspelt one, and throws after announcing a failure', async () => {
  const policies = { fine: { rules: READ }, broken: { rules: 'nonsense {}' } };
  const syncer = deployFunction(aws, manifestWith({ policies }, 'failing'), 'sync-acl');
  const published = () => aws.events.filter(({ Detail }) => Detail.steward === 'failing');
  expect(await syncer.invoke(example('dry-run'))).toMatchObject({
    dryRun: true,
    changes: [{ outcome: 'planned' }, { outcome: 'planned' }],
  });
  await expect(syncer.invoke({ dry_run: true })).rejects.toThrow(/dry_run/);
  expect([writes(), published()]).toEqual([[], []]);

  await expect(syncer.invoke({})).rejects.toThrow(/apps: policy broken/);
  expect(await namesOf('policy')).toEqual(['fine']);
  expect(published().map(({ DetailType }) => DetailType)).toEqual(['ACL Changed', 'ACL Sync Failed']);
  expect(outgoingEvents['ACL Sync Failed'].parse(published()[1].Detail).failures).toHaveLength(1);
});
