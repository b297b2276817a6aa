// Parts of manifests. Unit tests use them too, so nothing here may load an agent or the AWS SDK.
import { generateKeyPairSync } from 'node:crypto';
import { SignJWT } from 'jose';

export const signingKeys = generateKeyPairSync('ec', { namedCurve: 'P-256' });
export const PUBLIC_KEY = signingKeys.publicKey.export({ type: 'spki', format: 'pem' });
export const READ = 'namespace "default" { policy = "read" }';
export const WRITE = 'namespace "default" { policy = "write" }';

/** What a member of this team logs in with. */
export const loginTokenOf = (team: string) =>
  new SignJWT({ team, sub: 'someone', aud: 'nomad' })
    .setProtectedHeader({ alg: 'ES256' })
    .setIssuedAt()
    .setExpirationTime('5m')
    .sign(signingKeys.privateKey);

export const jwtMethod = (bindingRules?: object[], config: object = {}) => ({
  type: 'JWT',
  maxTokenTtl: '60m',
  config: {
    jwtValidationPubKeys: [PUBLIC_KEY],
    signingAlgs: ['ES256'],
    boundAudiences: ['nomad'],
    claimMappings: { team: 'team', sub: 'user' },
    ...config,
  },
  bindingRules,
});

export const oidcMethod = (config: object) => ({
  type: 'OIDC',
  maxTokenTtl: '8h',
  config: { oidcDiscoveryUrl: 'https://idp.invalid/', oidcClientId: 'nomad', ...config },
});

export const bind = (team: string, bindName: string, bindType = 'role') => ({
  selector: `value.team == "${team}"`,
  bindType,
  bindName,
});

export const basic = {
  policies: { read: { rules: READ } },
  roles: { dev: { policies: ['read'] } },
  authMethods: { ci: jwtMethod([bind('web', 'dev')]) },
};
