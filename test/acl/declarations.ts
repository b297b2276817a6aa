// Parts of manifests. Unit tests use them too, so nothing here may load an agent or the AWS SDK.
import { generateKeyPairSync } from 'node:crypto';

export const signingKeys = generateKeyPairSync('ec', { namedCurve: 'P-256' });
export const PUBLIC_KEY = signingKeys.publicKey.export({ type: 'spki', format: 'pem' });
export const READ = 'namespace "default" { policy = "read" }';
export const WRITE = 'namespace "default" { policy = "write" }';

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
