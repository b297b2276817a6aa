import * as z from 'zod';
import { answered } from '../../clients/http/request.ts';
import { StewardError } from '../../core/errors.ts';
import { aka, from, hinted } from '../../values/hints.ts';
import { fold, nearest } from '../../values/spelling.ts';
import { matching, refuse, text, texts } from '../../values/text.ts';
import {
  adaptConfigFile,
  algorithms,
  claimKeys,
  countKeySources,
  DEFAULT_TOKEN_NAME,
  jwtKeys,
  jwtWarnings,
  KEY_SOURCES,
  oidcKeys,
  ssoFields,
  tokenLocality,
  tokenTtl,
} from '../auth-method.ts';
import { bindingRules } from '../binding-rule.ts';
import { defineKind } from '../kind.ts';
import { certificates, privateKey } from '../secrets.ts';
import { trustsOthers } from '../widening.ts';
import * as wire from '../wire.ts';
import { rule, ruleKind } from './binding-rule.ts';
import { endpoints } from './endpoints.ts';
import { name, strings } from './keys.ts';

const flag = z.boolean().default(false);
const serverPath = matching(/^\//, 'an absolute path on the Nomad servers').optional();

const signingKey = z
  .strictObject({
    pemKey: privateKey.optional().describe('The RSA private key, as PEM. Give it or `pemKeyFile`.'),
    pemKeyFile: serverPath.describe('The absolute path of the private key on the Nomad servers.'),
    keyId: text
      .optional()
      .describe('The id by which the provider knows the key. Give one of it, `pemCert` and `pemCertFile`.'),
    pemCert: certificates
      .optional()
      .describe("The key's certificate, as PEM, whose thumbprint names the key."),
    pemCertFile: serverPath.describe('The absolute path of that certificate on the Nomad servers.'),
    keyIdHeader: z
      .enum(['kid', 'x5t', 'x5t#S256'])
      .optional()
      .describe(
        'The header that names the key. By default `kid` with `keyId`, and `x5t#S256` with a certificate.',
      ),
  })
  .superRefine(({ pemKey, pemKeyFile, keyId, pemCert, pemCertFile, keyIdHeader }, context) => {
    if (!pemKey === !pemKeyFile) refuse(context, 'needs exactly one of `pemKey` and `pemKeyFile`.');
    if ([keyId, pemCert, pemCertFile].filter(Boolean).length !== 1)
      refuse(context, 'needs exactly one of `keyId`, `pemCert` and `pemCertFile`.');
    if (keyIdHeader && (keyIdHeader === 'kid') !== Boolean(keyId))
      refuse(context, 'must be kid with `keyId`, and x5t or x5t#S256 with a certificate.', 'keyIdHeader');
  })
  .transform((key) => ({ ...key, keyIdHeader: key.keyIdHeader ?? (key.keyId ? 'kid' : 'x5t#S256') }));

const clientAssertion = z
  .strictObject({
    keySource: z
      .enum(['nomad', 'client_secret', 'private_key'])
      .describe("What signs the assertion: Nomad's own key, `oidcClientSecret` or `privateKey`."),
    keyAlgorithm: z
      .enum(['RS256', 'RS384', 'RS512', 'HS256', 'HS384', 'HS512'])
      .optional()
      .describe("The signature's algorithm. By default `RS256`, or `HS256` for `client_secret`."),
    audience: aka(texts, 'audiences').describe("The assertion's audience. By default, the discovery URL."),
    extraHeaders: strings.describe('More headers for the assertion.'),
    privateKey: signingKey.optional().describe('The key that signs, when `keySource` is `private_key`.'),
  })
  .superRefine(({ keySource, keyAlgorithm, privateKey: key }, context) => {
    if ((keySource === 'private_key') !== Boolean(key))
      refuse(context, 'takes `privateKey` when `keySource` is private_key, and only then.');
    if (keyAlgorithm && keyAlgorithm.startsWith('HS') !== (keySource === 'client_secret'))
      refuse(context, 'must start with HS for client_secret, and with RS for a key.', 'keyAlgorithm');
  });

/** The keys that narrow who may log in, Consul's among them. */
const RESTRICTIONS = [
  'allowedRedirectUris',
  'audiences',
  'claimMappings',
  'discoveryCaPem',
  'jwksCaCert',
  'jwtSupportedAlgs',
  'listClaimMappings',
  'oidcAcrValues',
  'oidcDiscoveryCaCert',
  'oidcEnablePkce',
  'signingAlgs',
  'boundAudiences',
  'boundIssuer',
  'clockSkewLeeway',
  'expirationLeeway',
  'notBeforeLeeway',
];

/** Nomad drops an unknown key. If that key is a misspelt restriction, more people can log in than was meant. */
const isHarmless = (key: string): boolean => !fold(key).startsWith('bound') && !nearest(key, RESTRICTIONS);

const config = z
  .strictObject({
    from: from(adaptConfigFile, isHarmless).describe(
      'The JSON file that `nomad acl auth-method create -config` takes. Keys beside it win.',
    ),
    ...claimKeys,
    ...jwtKeys,
    ...oidcKeys,
    oidcClientAssertion: clientAssertion
      .optional()
      .describe('Has Nomad prove itself to the provider with a signed JWT. Needs Nomad 1.10.'),
    oidcEnablePkce: flag.describe('Uses PKCE in logins. Needs Nomad 1.10.'),
    oidcDisableUserInfo: flag.describe(
      'Takes claims from the ID token alone, and not from the UserInfo endpoint. Needs Nomad 1.7.3.',
    ),
    discoveryCaPem: hinted(z.array(certificates).default([]), {
      aliases: ['discoveryCaPems'],
      confusedWith: ['oidcDiscoveryCaCert'],
    }).describe('The authorities to trust for the discovery URL, as PEM.'),
    signingAlgs: hinted(algorithms, { confusedWith: ['jwtSupportedAlgs'] }).describe(
      'The algorithms that a JWT may be signed with. With none, `RS256`.',
    ),
    verboseLogging: flag.describe('Has the servers log the claims of each login. Needs Nomad 1.9.6.'),
  })
  // Nomad's own defaults, spelt out so that what it stores compares equal.
  .transform(({ oidcClientAssertion: assertion, ...rest }) => ({
    ...rest,
    oidcClientAssertion: assertion && {
      ...assertion,
      keyAlgorithm: assertion.keyAlgorithm ?? (assertion.keySource === 'client_secret' ? 'HS256' : 'RS256'),
      audience: assertion.audience.length > 0 ? assertion.audience : [rest.oidcDiscoveryUrl ?? ''],
    },
  }));

const methodKeys = z.strictObject({
  type: z
    .enum(['OIDC', 'JWT'])
    .describe('`OIDC` for logins in a browser, or `JWT` for a caller that brings a signed token.'),
  default: flag.describe(
    'Makes it the method that `nomad login` uses unless told another. Only one method may be.',
  ),
  tokenLocality,
  maxTokenTtl: tokenTtl.describe(
    "How long a login's token lasts, within the servers' `acl.token_min_expiration_ttl` and `acl.token_max_expiration_ttl`.",
  ),
  tokenNameFormat: text
    .default(DEFAULT_TOKEN_NAME)
    .describe("The name of each login's token. It may use `${value.NAME}` for a mapped claim."),
  config: config.describe(
    'Whom to trust. `OIDC` needs `oidcDiscoveryUrl` and `oidcClientId`, and `JWT` one of `jwksUrl`, `jwtValidationPubKeys` and `oidcDiscoveryUrl`.',
  ),
  bindingRules: bindingRules(rule),
});

/** Nomad stores a variable that no claim is mapped to, and then fails the login. */
function checkTemplates(method: z.output<typeof methodKeys>, context: z.RefinementCtx): void {
  const mapped = new Set(Object.values(method.config.claimMappings).map((name) => `value.${name}`));
  function check(template: string, builtIn: readonly string[], ...path: PropertyKey[]): void {
    for (const [, variable = ''] of template.matchAll(/\$\{\s*([\w.-]+)\s*\}/g)) {
      if (mapped.has(variable) || builtIn.includes(variable)) continue;
      const message = `uses \${${variable}}, which would fail logins. Only \${value.NAME} is known, where \`config.claimMappings\` maps a claim to NAME.`;
      refuse(context, message, ...path);
    }
  }
  check(method.tokenNameFormat, ['auth_method_type', 'auth_method_name'], 'tokenNameFormat');
  for (const [index, { bindName }] of (method.bindingRules ?? []).entries())
    check(bindName, [], 'bindingRules', index, 'bindName');
}

const authMethod = methodKeys.superRefine(checkTemplates).superRefine(({ type, config: keys }, context) => {
  if (type === 'JWT' && countKeySources(keys) === 0) refuse(context, `needs ${KEY_SOURCES}.`, 'config');
  if (type === 'OIDC' && !(keys.oidcDiscoveryUrl && keys.oidcClientId))
    refuse(context, 'needs `oidcDiscoveryUrl` and `oidcClientId`.', 'config');
  if (keys.oidcClientAssertion?.keySource === 'client_secret' && !keys.oidcClientSecret)
    refuse(context, 'needs `oidcClientSecret` to sign its client assertion with.', 'config');
});

const withOneDefault = z.record(name, authMethod).superRefine((methods, context) => {
  const [first, ...others] = Object.keys(methods).filter((key) => methods[key]?.default);
  for (const other of others)
    refuse(context, `is also set on "${first}". Nomad has one default method.`, other, 'default');
});

const signingKeyFields = wire.wholeStruct({
  pemKey: wire.secret(),
  pemKeyFile: wire.text(),
  keyId: wire.text('KeyID'),
  pemCert: wire.reference(),
  pemCertFile: wire.text(),
  keyIdHeader: wire.text('KeyIDHeader'),
});

const assertionFields = wire.wholeStruct({
  keySource: wire.text(),
  keyAlgorithm: wire.text(),
  audience: wire.texts(),
  extraHeaders: wire.strings(),
  privateKey: wire.nested(signingKeyFields),
});

const configFields = wire.wholeStruct({
  ...ssoFields,
  oidcClientAssertion: wire.nested(assertionFields, 'OIDCClientAssertion'),
  oidcEnablePkce: wire.flag('OIDCEnablePKCE'),
  oidcDisableUserInfo: wire.flag('OIDCDisableUserInfo'),
  discoveryCaPem: wire.references(),
  boundIssuer: wire.texts(),
  signingAlgs: wire.texts(),
  expirationLeeway: wire.duration(),
  notBeforeLeeway: wire.duration(),
  clockSkewLeeway: wire.duration(),
  verboseLogging: wire.flag(),
});

const fields = wire.wholeStruct({
  type: wire.text(),
  default: wire.flag(),
  tokenLocality: wire.text(),
  maxTokenTtl: wire.duration('MaxTokenTTL'),
  tokenNameFormat: wire.text(),
  config: wire.nested(configFields),
});
type Method = wire.SpecOf<typeof fields>;

function warnings(method: z.output<typeof authMethod>): string[] {
  const isOpen = method.bindingRules?.some(
    ({ bindType, selector }) => bindType === 'management' && !selector.trim(),
  );
  return [
    ...(isOpen
      ? ['has a management rule with an empty selector: everyone who can log in gets full control.']
      : []),
    ...(method.type === 'JWT' ? jwtWarnings(method.config) : []),
  ];
}

/** Every Nomad hashes the algorithms, and takes none to mean RS256. */
function withRepeatedAlgorithm(spec: Method): Method {
  const given = spec.config?.signingAlgs ?? [];
  return { ...spec, config: { ...spec.config, signingAlgs: [...given, given[0] ?? 'RS256'] } };
}

const collection = endpoints('/v1/acl/auth-method', '/v1/acl/auth-methods', fields);

function explainTtl(error: unknown): never {
  if (!answered(error, /invalid MaxTokenTTL/)) throw error;
  throw new StewardError('rejected', error.message, {
    remedy:
      "Keep `maxTokenTtl` within the servers' `acl.token_min_expiration_ttl` and `acl.token_max_expiration_ttl`, or change those.",
  });
}

export const authMethods = defineKind(
  withOneDefault.default({}).describe('Auth methods, each by a name of up to 128 letters, digits and `-`.'),
  {
    name: 'auth method',
    category: 'access',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: false,
    collection: {
      ...collection,
      write: (writer, write) => collection.write(writer, write).catch(explainTtl),
    },
    widens: trustsOthers,
    links: [],
    rules: ruleKind,
    heldBy: (token) => (token.authMethod ? [token.authMethod] : []),
    warnings,
    hidesFields: true,
    since: {
      tokenNameFormat: '1.7',
      'config.oidcDisableUserInfo': '1.7.3',
      'config.verboseLogging': '1.9.6',
      'config.oidcEnablePkce': '1.10',
      'config.oidcClientAssertion': '1.10',
    },
    comparable: (spec) => ({
      ...spec,
      tokenNameFormat: spec.tokenNameFormat === DEFAULT_TOKEN_NAME ? undefined : spec.tokenNameFormat,
    }),
    variant: withRepeatedAlgorithm,
    exclusive: {
      field: 'default',
      title: 'default method',
      isOn: (spec) => spec.default === true,
      // Nomad leaves the rest of the method as it is, secrets included.
      turnOff: ({ client }, { id }) => collection.post(client, id, { Name: id, Default: false }),
    },
  },
);
