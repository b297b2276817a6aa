import { generateKeyPairSync } from 'node:crypto';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';

/** Nothing listens here: the browser stops when it is sent to it. */
export const CALLBACK = 'http://127.0.0.1:4649/oidc/callback';

const signingKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });

/** A real OpenID provider with one client, `nomad`, and one user, who is in the group `engineers`. */
export async function startIdentityProvider(client: object, { requirePkce = false } = {}) {
  let provider;
  const server = createServer((request, response) => {
    if (!request.url!.startsWith('/interaction/')) return void provider.callback()(request, response);
    const grant = new provider.Grant({ accountId: 'someone', clientId: 'nomad' });
    grant.addOIDCScope('openid groups profile');
    void grant.save().then((grantId) =>
      provider.interactionFinished(request, response, {
        login: { accountId: 'someone' },
        consent: { grantId },
      }),
    );
  });
  const issuer = await listenOnLoopback(server);
  onTestFinished(() => server.close().closeAllConnections());

  function register(settings: object) {
    provider = new Provider(issuer, {
      clients: [{ client_id: 'nomad', redirect_uris: [CALLBACK], ...settings }],
      jwks: { keys: [signingKey] },
      cookies: { keys: ['test'] },
      claims: { groups: ['groups'], profile: ['preferred_username'] },
      pkce: { required: () => requirePkce },
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 60, Grant: 60, IdToken: 60, Interaction: 60, Session: 60 },
      findAccount: (_context, accountId) => ({
        accountId,
        claims: () => ({ sub: accountId, preferred_username: 'someone@example.com', groups: ['engineers'] }),
      }),
    });
  }
  register(client);
  return { issuer, register };
}

/** Follows the provider's redirects as a browser would, and returns what it sends to the callback. */
export async function browse(start: string) {
  const cookies = new Map<string, string>();
  let url = new URL(start);
  while (!url.href.startsWith(CALLBACK)) {
    const response = await fetch(url, {
      redirect: 'manual',
      headers: { cookie: [...cookies.values()].join('; ') },
    });
    for (const cookie of response.headers.getSetCookie())
      cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    const location = response.headers.get('location');
    if (!location) throw new Error(`The provider answered ${response.status}: ${await response.text()}`);
    url = new URL(location, url);
  }
  if (url.searchParams.has('error')) throw new Error(url.searchParams.get('error_description')!);
  return url.searchParams;
}
