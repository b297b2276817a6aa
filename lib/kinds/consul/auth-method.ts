import * as z from 'zod';
import { parseNanoseconds } from '../../values/durations.ts';
import { aka } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { refuse, text } from '../../values/text.ts';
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
  texts,
  tokenLocality,
  tokenTtl,
  url,
} from '../auth-method.ts';
import { bindingRules } from '../binding-rule.ts';
import type { Collection, KindContext } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { certificates, hiddenSecret, privateKey } from '../secrets.ts';
import { unknownField, unknownKey } from '../unknown-settings.ts';
import { trustsOthers } from '../widening.ts';
import * as wire from '../wire.ts';
import { rule, ruleKind } from './binding-rule.ts';
import { endpoints } from './endpoints.ts';
import { description, distinctInAnyCase, name, selector } from './keys.ts';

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

const assertionFields = wire.struct(
  {
    audience: wire.texts('Audience'),
    keyAlgorithm: wire.text('KeyAlgorithm'),
    privateKey: wire.nested('PrivateKey', wire.struct({ pemKey: wire.secret('PemKey') }, unknownKey)),
  },
  unknownKey,
);

/** Of all four types. */
const configFields = wire.struct(
  {
    ...ssoFields,
    oidcDiscoveryCaCert: wire.reference('OIDCDiscoveryCACert'),
    oidcClientAssertion: wire.nested('OIDCClientAssertion', assertionFields),
    oidcClientUsePkce: wire.boolean('OIDCClientUsePKCE'),
    oidcAcrValues: wire.texts('OIDCACRValues'),
    verboseOidcLogging: wire.flag('VerboseOIDCLogging'),
    jwtSupportedAlgs: wire.texts('JWTSupportedAlgs'),
    boundIssuer: onlyOne('BoundIssuer'),
    expirationLeeway: leeway('ExpirationLeeway'),
    notBeforeLeeway: leeway('NotBeforeLeeway'),
    clockSkewLeeway: leeway('ClockSkewLeeway'),

    host: wire.text('Host'),
    caCert: wire.reference('CACert'),
    serviceAccountJwt: wire.secret('ServiceAccountJWT'),

    boundIamPrincipalArns: wire.texts('BoundIAMPrincipalARNs'),
    enableIamEntityDetails: wire.flag('EnableIAMEntityDetails'),
    iamEntityTags: wire.texts('IAMEntityTags'),
    serverIdHeaderValue: wire.text('ServerIDHeaderValue'),
    maxRetries: wire.number('MaxRetries'),
    iamEndpoint: wire.text('IAMEndpoint'),
    stsEndpoint: wire.text('STSEndpoint'),
    allowedStsHeaderValues: wire.texts('AllowedSTSHeaderValues'),
  },
  unknownKey,
);

const namespaceRule = wire.struct({
  selector: wire.text('Selector'),
  bindNamespace: wire.text('BindNamespace'),
});

const fields = wire.struct(
  {
    type: wire.text('Type'),
    description: wire.text('Description'),
    displayName: wire.text('DisplayName'),
    tokenLocality: locality('TokenLocality'),
    tokenNameFormat: wire.text('TokenNameFormat'),
    maxTokenTtl: wire.duration('MaxTokenTTL'),
    namespaceRules: wire.nestedList('NamespaceRules', namespaceRule),
    config: wire.nested('Config', configFields),
  },
  unknownField,
);
type Method = wire.SpecOf<typeof fields>;

function collection(context: KindContext): Collection<Method> {
  const methods = endpoints(context, 'auth-method', 'auth-methods', fields);
  return {
    ...methods,
    // Consul fills in the default name of tokens when a method is created, and not when it is updated.
    write(methodName, spec, current, ...rest) {
      const kept = current?.spec.tokenNameFormat === DEFAULT_TOKEN_NAME ? DEFAULT_TOKEN_NAME : undefined;
      return methods.write(
        methodName,
        { ...spec, tokenNameFormat: spec.tokenNameFormat ?? kept },
        current,
        ...rest,
      );
    },
  };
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

export const authMethods = defineKind(
  z.record(name.max(128), authMethod).superRefine(distinctInAnyCase).default({}),
  {
    name: 'auth method',
    fields,
    collection,
    widens: trustsOthers,
    links: [],
    rules: ruleKind,
    isBuiltIn: () => false,
    pruning: { heldBy: (token) => (token.authMethod ? [token.authMethod] : []) },
    warnings,
    comparable,
    refuses: (before, after) =>
      !before || before.type === after.type
        ? undefined
        : "Consul cannot change a method's type. Declare the new one under another name.",
  },
);
