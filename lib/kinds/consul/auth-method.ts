import * as z from 'zod';
import { NO_TOKEN_REPLICATION } from '../../clients/consul/dialect.ts';
import { parseNanoseconds } from '../../values/durations.ts';
import { aka } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { refuse, text, texts } from '../../values/text.ts';
import {
  algorithms,
  claimKeys,
  configFile,
  countKeySources,
  DEFAULT_TOKEN_NAME,
  jwtKeys,
  jwtWarnings,
  KEY_SOURCES,
  oidcKeys,
  ssoFields,
  tokenLocality,
  tokenTtl,
  url,
} from '../auth-method.ts';
import { bindingRules } from '../binding-rule.ts';
import type { Write } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { certificates, hiddenSecret, privateKey } from '../secrets.ts';
import { trustsOthers } from '../widening.ts';
import * as wire from '../wire.ts';
import { rule, ruleKind } from './binding-rule.ts';
import { endpoints } from './endpoints.ts';
import { description, name, selector } from './keys.ts';

const method = {
  description,
  displayName: text.optional(),
  tokenLocality,
  tokenNameFormat: text.optional(),
  // No default: Nomad never renews the Consul tokens of its workloads.
  maxTokenTtl: tokenTtl.optional(),
  namespaceRules: aka(
    z.array(z.strictObject({ selector, bindNamespace: text })).default([]),
    'namespaceRule',
  ),
  bindingRules: bindingRules(rule),
};

const ssoKeys = {
  from: configFile,
  ...claimKeys,
  oidcDiscoveryCaCert: certificates.optional(),
  jwtSupportedAlgs: algorithms,
};

const jwtConfig = z.strictObject({ ...ssoKeys, ...jwtKeys }).superRefine((config, context) => {
  if (countKeySources(config) !== 1) refuse(context, `needs exactly one of ${KEY_SOURCES}.`);
  if (config.boundIssuer.length > 1) refuse(context, 'holds only one issuer in Consul.', 'boundIssuer');
});

const clientAssertion = z.strictObject({
  audience: aka(texts, 'audiences'),
  keyAlgorithm: z.literal('RS256').optional(),
  privateKey: z.strictObject({ pemKey: privateKey }),
});

const oidcConfig = z.strictObject({
  ...ssoKeys,
  ...oidcKeys,
  oidcDiscoveryUrl: url,
  oidcClientId: reference,
  oidcClientAssertion: clientAssertion.optional(),
  // No default: Consul before 1.22 refuses the key.
  oidcClientUsePkce: z.boolean().optional(),
  oidcAcrValues: texts,
  verboseOidcLogging: z.boolean().default(false),
});

const kubernetesConfig = z.strictObject({
  from: configFile,
  host: text,
  caCert: certificates.optional(),
  serviceAccountJwt: hiddenSecret,
});

const awsIamConfig = z.strictObject({
  from: configFile,
  boundIamPrincipalArns: z.array(text).min(1, 'is empty. Give it an ARN.'),
  enableIamEntityDetails: z.boolean().default(false),
  iamEntityTags: texts,
  serverIdHeaderValue: text.optional(),
  maxRetries: z.int().optional(),
  iamEndpoint: url.optional(),
  stsEndpoint: url.optional(),
  allowedStsHeaderValues: texts,
});

const authMethod = z.discriminatedUnion(
  'type',
  [
    z.strictObject({ type: z.literal('jwt'), ...method, config: jwtConfig }),
    z.strictObject({ type: z.literal('oidc'), ...method, maxTokenTtl: tokenTtl, config: oidcConfig }),
    z.strictObject({ type: z.literal('kubernetes'), ...method, config: kubernetesConfig }),
    z.strictObject({ type: z.literal('aws-iam'), ...method, config: awsIamConfig }),
  ],
  'must be one of: jwt, oidc, kubernetes, aws-iam.',
);

/** Consul decodes `Config` without a parser for durations, so there it takes only nanoseconds. */
const leeway = wire.field(wire.anyDuration, parseNanoseconds);
const onlyOne = wire.field(wire.anyTexts, ([first]) => first);
/** Consul stores nothing for `local`, and before 1.8 it refuses the field. */
const locality = wire.field(z.string(), (value) => (value === 'global' ? value : undefined));

const assertionFields = wire.wholeMap({
  audience: wire.texts(),
  keyAlgorithm: wire.text(),
  privateKey: wire.nested(wire.wholeMap({ pemKey: wire.secret() })),
});

/** Of all four types. */
const configFields = wire.wholeMap({
  ...ssoFields,
  oidcDiscoveryCaCert: wire.reference('OIDCDiscoveryCACert'),
  oidcClientAssertion: wire.nested(assertionFields, 'OIDCClientAssertion'),
  oidcClientUsePkce: wire.boolean('OIDCClientUsePKCE'),
  oidcAcrValues: wire.texts('OIDCACRValues'),
  verboseOidcLogging: wire.flag('VerboseOIDCLogging'),
  jwtSupportedAlgs: wire.texts('JWTSupportedAlgs'),
  boundIssuer: onlyOne(),
  expirationLeeway: leeway(),
  notBeforeLeeway: leeway(),
  clockSkewLeeway: leeway(),

  host: wire.text(),
  caCert: wire.reference('CACert'),
  serviceAccountJwt: wire.secret('ServiceAccountJWT'),

  boundIamPrincipalArns: wire.texts('BoundIAMPrincipalARNs'),
  enableIamEntityDetails: wire.flag('EnableIAMEntityDetails'),
  iamEntityTags: wire.texts('IAMEntityTags'),
  serverIdHeaderValue: wire.text('ServerIDHeaderValue'),
  maxRetries: wire.number(),
  iamEndpoint: wire.text('IAMEndpoint'),
  stsEndpoint: wire.text('STSEndpoint'),
  allowedStsHeaderValues: wire.texts('AllowedSTSHeaderValues'),
});

const namespaceRule = wire.struct({
  selector: wire.text(),
  bindNamespace: wire.text(),
});

const fields = wire.wholeStruct({
  type: wire.text(),
  description: wire.text(),
  displayName: wire.text(),
  tokenLocality: locality(),
  tokenNameFormat: wire.text(),
  maxTokenTtl: wire.duration('MaxTokenTTL'),
  namespaceRules: wire.nestedList(namespaceRule),
  config: wire.nested(configFields),
});
type Method = wire.SpecOf<typeof fields>;

const methods = endpoints('/v1/acl/auth-method', '/v1/acl/auth-methods', fields);

/** Consul fills in the default name of tokens when a method is created, and not when it is updated. */
function keepingTokenName(write: Write<Method>): Write<Method> {
  if (write.current?.spec.tokenNameFormat !== DEFAULT_TOKEN_NAME) return write;
  const { tokenNameFormat = DEFAULT_TOKEN_NAME } = write.spec;
  return { ...write, spec: { ...write.spec, tokenNameFormat } };
}

/** With Consul's defaults spelt out. */
const comparable = (spec: Method): Method => ({
  ...spec,
  tokenLocality: spec.tokenLocality ?? 'local',
  tokenNameFormat: spec.tokenNameFormat === DEFAULT_TOKEN_NAME ? undefined : spec.tokenNameFormat,
  config: {
    ...spec.config,
    ...(spec.type === 'oidc' && { oidcClientUsePkce: spec.config?.oidcClientUsePkce ?? true }),
  },
});

function warnings(declared: z.output<typeof authMethod>): string[] {
  if (declared.type !== 'jwt') return [];
  const { jwksUrl = '', boundAudiences, claimMappings } = declared.config;
  const trustsNomad =
    /(nomad|:4646).*\/\.well-known\/jwks\.json$/.test(jwksUrl) ||
    boundAudiences.includes('consul.io') ||
    Object.keys(claimMappings).some((claim) => claim.startsWith('nomad_'));
  const expiring =
    "trusts Nomad and has `maxTokenTtl`: workloads' tokens will expire while they run. Remove it.";
  return [...jwtWarnings(declared.config), ...(trustsNomad && declared.maxTokenTtl ? [expiring] : [])];
}

export const authMethods = defineKind(z.record(name.max(128), authMethod).default({}), {
  name: 'auth method',
  category: 'access',
  ownerIn: 'object',
  namesHaveCase: false,
  mayBeLacking: NO_TOKEN_REPLICATION,
  collection: { ...methods, write: (writer, write) => methods.write(writer, keepingTokenName(write)) },
  widens: trustsOthers,
  links: [],
  rules: ruleKind,
  heldBy: (token) => (token.authMethod ? [token.authMethod] : []),
  warnings,
  comparable,
  refuses: (before, after) =>
    !before || before.type === after.type
      ? undefined
      : "Consul cannot change a method's type. Declare the new one under another name.",
});
