import * as z from 'zod';
import { NO_TOKEN_REPLICATION } from '../../clients/consul/dialect.ts';
import { parseNanoseconds } from '../../values/durations.ts';
import { aka, hinted } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { refuse, text, texts } from '../../values/text.ts';
import {
  algorithms,
  claimKeys,
  configFile,
  configInJson,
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
  displayName: text.optional().describe("The name that Consul's UI shows. Needs Consul 1.8."),
  tokenLocality,
  tokenNameFormat: text.optional().describe("The name of each login's token. Needs Consul 1.22.7."),
  // No default: Nomad never renews the Consul tokens of its workloads.
  maxTokenTtl: tokenTtl
    .optional()
    .describe(
      "How long a login's token lasts. Without it, the token never expires. Leave it out for Nomad's workloads, whose tokens are never renewed.",
    ),
  namespaceRules: aka(
    z
      .array(
        z.strictObject({
          selector,
          bindNamespace: text.describe("The namespace, which may use the login's fields."),
        }),
      )
      .default([]),
    'namespaceRule',
  ).describe('Consul Enterprise only. The first rule that matches a login gives the namespace of its token.'),
  bindingRules: bindingRules(rule),
};

const ssoKeys = {
  from: configFile,
  ...claimKeys,
  oidcDiscoveryCaCert: hinted(certificates.optional(), { confusedWith: ['discoveryCaPem'] }).describe(
    'The authorities to trust for the discovery URL, as PEM.',
  ),
  jwtSupportedAlgs: hinted(algorithms, { confusedWith: ['signingAlgs'] }).describe(
    'The algorithms that a JWT may be signed with. With none, `RS256`.',
  ),
};

const jwtConfig = z.strictObject({ ...ssoKeys, ...jwtKeys }).superRefine((config, context) => {
  if (countKeySources(config) !== 1) refuse(context, `needs exactly one of ${KEY_SOURCES}.`);
  if (config.boundIssuer.length > 1) refuse(context, 'holds only one issuer in Consul.', 'boundIssuer');
});

const clientAssertion = z.strictObject({
  audience: aka(texts, 'audiences').describe("The assertion's audience."),
  keyAlgorithm: z.literal('RS256').optional().describe("The signature's algorithm."),
  privateKey: z
    .strictObject({ pemKey: privateKey.describe('The RSA private key, as PEM.') })
    .describe('The key that signs.'),
});

const oidcConfig = z.strictObject({
  ...ssoKeys,
  ...oidcKeys,
  oidcDiscoveryUrl: url.describe("The provider's issuer URL, without `/.well-known/openid-configuration`."),
  oidcClientId: reference.describe('The client id that the provider gave you.'),
  oidcClientAssertion: clientAssertion
    .optional()
    .describe('Has Consul prove itself to the provider with a signed JWT. Needs Consul 1.22.'),
  // No default: Consul before 1.22 refuses the key.
  oidcClientUsePkce: z
    .boolean()
    .optional()
    .describe('Whether logins use PKCE. Needs Consul 1.22, where it is on unless set.'),
  oidcAcrValues: texts.describe('The authentication context classes to ask the provider for.'),
  verboseOidcLogging: z.boolean().default(false).describe('Has the servers log the claims of each login.'),
});

const kubernetesConfig = z.strictObject({
  from: configFile,
  host: text.describe('The address of the Kubernetes API.'),
  caCert: certificates.optional().describe('The authorities to trust for `host`, as PEM.'),
  serviceAccountJwt: hiddenSecret.describe(
    'The token of a service account that may call the TokenReview API.',
  ),
});

const awsIamConfig = z.strictObject({
  from: configFile,
  boundIamPrincipalArns: z
    .array(text)
    .min(1, 'is empty. Give it an ARN.')
    .describe('The ARNs of the roles and users that may log in, at least one.'),
  enableIamEntityDetails: z
    .boolean()
    .default(false)
    .describe("Looks up the caller's role or user, which its path, its tags and a `*` in an ARN need."),
  iamEntityTags: texts.describe('The tags that selectors may read.'),
  serverIdHeaderValue: text
    .optional()
    .describe('What a login must have signed in the header `X-Consul-IAM-ServerID`.'),
  maxRetries: z.int().optional().describe('How often Consul repeats a call to AWS.'),
  iamEndpoint: url.optional().describe('The URL of IAM, in place of the usual one.'),
  stsEndpoint: url.optional().describe('The URL of STS, in place of the usual one.'),
  allowedStsHeaderValues: texts.describe("More headers that a login's signed request may have."),
});

const orJson = <T extends z.ZodType>(config: T): T =>
  hinted(config, { aliases: ['configJson'], respell: configInJson });

const authMethod = z.discriminatedUnion(
  'type',
  [
    z.strictObject({
      type: z.literal('jwt').describe('For a caller that brings a signed token. Needs Consul 1.8.'),
      ...method,
      config: orJson(jwtConfig).describe(
        'Whom to trust. Needs exactly one of `jwksUrl`, `jwtValidationPubKeys` and `oidcDiscoveryUrl`.',
      ),
    }),
    z.strictObject({
      type: z.literal('oidc').describe('For logins in a browser. Consul Enterprise only.'),
      ...method,
      maxTokenTtl: tokenTtl.describe("How long a login's token lasts."),
      config: orJson(oidcConfig).describe("The provider, and Consul's client there."),
    }),
    z.strictObject({
      type: z.literal('kubernetes').describe('For a Kubernetes service account.'),
      ...method,
      config: orJson(kubernetesConfig).describe('The Kubernetes cluster that checks each login.'),
    }),
    z.strictObject({
      type: z.literal('aws-iam').describe('For an IAM role or user. Needs Consul 1.12.'),
      ...method,
      config: orJson(awsIamConfig).describe('Who may log in, and how Consul asks AWS.'),
    }),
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

export const authMethods = defineKind(
  z
    .record(name.max(128), authMethod)
    .default({})
    .describe(
      "Auth methods, each by a name of up to 128 letters, digits, `-` and `_`. A method's `type` cannot change.",
    ),
  {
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
  },
);
