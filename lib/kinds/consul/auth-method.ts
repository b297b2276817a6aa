import * as z from 'zod';
import { Sensitive } from '../../core/sensitive.ts';
import { parseDuration } from '../../values/durations.ts';
import { aka } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { refuse, text } from '../../values/text.ts';
import {
  algorithms,
  claimKeys,
  configFile,
  countKeySources,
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
import { defineKind } from '../kind.ts';
import { certificates, hiddenSecret } from '../secrets.ts';
import * as wire from '../wire.ts';
import { rule, ruleKind } from './binding-rule.ts';
import { endpoints } from './endpoints.ts';
import { description, distinctInAnyCase, name, selector } from './keys.ts';

const method = {
  description,
  displayName: text.optional(),
  tokenLocality,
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

const oidcConfig = z.strictObject({
  ...ssoKeys,
  ...oidcKeys,
  oidcDiscoveryUrl: url,
  oidcClientId: reference,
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
const leeway = wire.field(wire.anyDuration, (value) => (parseDuration(value) ?? 0) * 1e6);
const onlyOne = wire.field(wire.anyTexts, ([first]) => first);
/** Consul stores nothing for `local`, and before 1.8 it refuses the field. */
const locality = wire.field(z.string(), (value) => (value === 'global' ? value : undefined));
/** A key from a later Consul is read too, masked, so that nobody drops it unawares. */
const unknownKey = z
  .unknown()
  .transform((value) => (value ? new Sensitive(JSON.stringify(value)) : undefined));

/** Of all four types. */
const configFields = wire.struct(
  {
    ...ssoFields,
    oidcDiscoveryCaCert: wire.reference('OIDCDiscoveryCACert'),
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

const fields = wire.struct({
  type: wire.text('Type'),
  description: wire.text('Description'),
  displayName: wire.text('DisplayName'),
  tokenLocality: locality('TokenLocality'),
  maxTokenTtl: wire.duration('MaxTokenTTL'),
  namespaceRules: wire.nestedList('NamespaceRules', namespaceRule),
  config: wire.nested('Config', configFields),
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
    collection: (context) => endpoints(context, 'auth-method', 'auth-methods', fields),
    links: [],
    rules: ruleKind,
    isBuiltIn: () => false,
    pruning: { heldBy: (token) => (token.authMethod ? [token.authMethod] : []) },
    warnings,
    comparable: (spec) => ({ ...spec, tokenLocality: spec.tokenLocality ?? 'local' }),
    refuses: (before, after) =>
      before.type === after.type
        ? undefined
        : "Consul cannot change a method's type. Declare the new one under another name.",
  },
);
