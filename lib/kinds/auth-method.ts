import * as z from 'zod';
import { parseJson } from '../core/parse-json.ts';
import { duration, formatDuration, NOT_A_DURATION, parseNanoseconds } from '../values/durations.ts';
import { aka, from, type Mapping } from '../values/hints.ts';
import { reference } from '../values/references.ts';
import { fold } from '../values/spelling.ts';
import { refuse, text, texts } from '../values/text.ts';
import { certificates, hiddenSecret, publicKey } from './secrets.ts';
import * as wire from './wire.ts';

/** What Nomad's and Consul's auth methods have in common. */

export const DEFAULT_TOKEN_NAME = '${auth_method_type}-${auth_method_name}';

export const tokenLocality = z
  .enum(['local', 'global'])
  .default('local')
  .describe("Whether a login's token works only in the region or datacenter that made it, or in all.");

export const url = z
  .string()
  .refine(
    (written) => /^https?:\/\//i.test(written) && URL.canParse(written),
    'must be a URL that starts with https://. Look for a placeholder that was not filled in.',
  );

export const algorithms = z
  .array(z.enum(['RS256', 'RS384', 'RS512', 'ES256', 'ES384', 'ES512', 'PS256', 'PS384', 'PS512', 'EdDSA']))
  .default([]);

export const tokenTtl = duration.refine((ms) => ms > 0, 'must be more than 0.').transform(formatDuration);
/** Zero stands for the server's default, so both products' docs turn a leeway off with a bare -1. */
const leeway = z
  .string()
  .transform((written, context) =>
    written === '-1' ? -1 : (parseNanoseconds(written) ?? refuse(context, NOT_A_DURATION)),
  )
  .transform(wire.showDuration)
  .meta({ title: 'duration' })
  .optional();
const claims = z.record(text, text).default({});

/** A file for `-config` holds empty text for what is unset, and may count a duration in nanoseconds. */
const adaptConfig = (config: Mapping): Mapping =>
  Object.fromEntries(
    Object.entries(config).flatMap(([key, value]) => {
      if (value === '') return [];
      const isCount = fold(key).endsWith('leeway') && typeof value === 'string' && /^-?\d+$/.test(value);
      return [[key, isCount ? `${value}ns` : value]];
    }),
  );

/** Nomad drops the keys that it does not know, which would be all of these. */
export function adaptConfigFile(file: Mapping): Mapping {
  if (!Object.keys(file).some((key) => /^(config(json)?|resource)$/.test(fold(key))))
    return adaptConfig(file);
  throw new Error(
    'It holds a whole auth method. Keep only what is inside its `config`, with no block around it.',
  );
}

/** The Consul provider's `config_json` is the text of such a file. */
export function configInJson(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  const config = parseJson(z.record(z.string(), z.unknown()), value);
  if (!config) throw new Error('As text, it must be a JSON object.');
  const entries = Object.entries(config).map(([key, one]) => [
    key,
    typeof one === 'number' ? String(one) : one,
  ]);
  return adaptConfig(Object.fromEntries(entries));
}

export const configFile = from(adaptConfigFile).describe(
  'The JSON file that `consul acl auth-method create -config` takes. Keys beside it win.',
);

export const claimKeys = {
  oidcDiscoveryUrl: url
    .optional()
    .describe("The provider's issuer URL, without `/.well-known/openid-configuration`."),
  boundAudiences: aka(texts, 'audiences').describe("A login's `aud` claim must have one of these."),
  claimMappings: claims.describe(
    'Names for single claims, by claim or JSON pointer. Selectors read each as `value.NAME`.',
  ),
  listClaimMappings: claims.describe(
    'Names for claims that are lists, by claim or JSON pointer. Selectors read each as `list.NAME`.',
  ),
};

export const jwtKeys = {
  jwksUrl: url.optional().describe('Where the keys that sign JWTs are published.'),
  jwksCaCert: certificates.optional().describe('The authorities to trust for `jwksUrl`, as PEM.'),
  jwtValidationPubKeys: z.array(publicKey).default([]).describe('The public keys that sign JWTs, as PEM.'),
  boundIssuer: aka(texts, 'boundIssuers').describe(
    "A login's `iss` claim must be one of these. Consul takes only one.",
  ),
  expirationLeeway: leeway.describe(
    "How long after its `exp` a JWT is still taken. `0s` is the server's default, and `-1` is none.",
  ),
  notBeforeLeeway: leeway.describe(
    "How long before its `nbf` a JWT is already taken. `0s` is the server's default, and `-1` is none.",
  ),
  clockSkewLeeway: leeway.describe(
    "How far clocks may differ when a JWT's times are checked. `0s` is the server's default, and `-1` is none.",
  ),
};

export const oidcKeys = {
  oidcClientId: reference.optional().describe('The client id that the provider gave you.'),
  oidcClientSecret: hiddenSecret.optional().describe('The client secret that the provider gave you.'),
  // People write [""] for none. In the other lists, empty text is a check that was never filled in.
  oidcScopes: z.array(z.string()).default([]).describe('Scopes to ask for besides `openid`.'),
  allowedRedirectUris: texts.describe('Where the provider may send the browser after a login.'),
};

export const KEY_SOURCES = '`jwksUrl`, `jwtValidationPubKeys` or `oidcDiscoveryUrl`';

export const countKeySources = (config: {
  jwksUrl?: string | undefined;
  oidcDiscoveryUrl?: string | undefined;
  jwtValidationPubKeys: readonly unknown[];
}): number =>
  [config.jwksUrl, config.oidcDiscoveryUrl, config.jwtValidationPubKeys[0]].filter(Boolean).length;

/** The fields that Nomad's and Consul's auth methods spell alike. */
export const ssoFields = {
  oidcDiscoveryUrl: wire.text('OIDCDiscoveryURL'),
  oidcClientId: wire.reference('OIDCClientID'),
  oidcClientSecret: wire.secret('OIDCClientSecret'),
  oidcScopes: wire.texts('OIDCScopes'),
  allowedRedirectUris: wire.texts('AllowedRedirectURIs'),
  jwksUrl: wire.text('JWKSURL'),
  jwksCaCert: wire.reference('JWKSCACert'),
  jwtValidationPubKeys: wire.references('JWTValidationPubKeys'),
  boundAudiences: wire.texts(),
  claimMappings: wire.strings(),
  listClaimMappings: wire.strings(),
};

export function jwtWarnings(config: { boundIssuer: string[]; boundAudiences: string[] }): string[] {
  if (config.boundIssuer.length + config.boundAudiences.length > 0) return [];
  return ['has neither `boundIssuer` nor `boundAudiences`: it accepts any JWT that its keys signed.'];
}
