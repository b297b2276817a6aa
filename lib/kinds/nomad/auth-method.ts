import * as z from 'zod';
import { answered } from '../../clients/http/request.ts';
import { StewardError } from '../../core/errors.ts';
import { aka, from } from '../../values/hints.ts';
import { fold, nearest } from '../../values/spelling.ts';
import { matching, refuse, text, texts } from '../../values/text.ts';
import {
  adaptConfig,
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
    pemKey: privateKey.optional(),
    pemKeyFile: serverPath,
    keyId: text.optional(),
    pemCert: certificates.optional(),
    pemCertFile: serverPath,
    keyIdHeader: z.enum(['kid', 'x5t', 'x5t#S256']).optional(),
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
    keySource: z.enum(['nomad', 'client_secret', 'private_key']),
    keyAlgorithm: z.enum(['RS256', 'RS384', 'RS512', 'HS256', 'HS384', 'HS512']).optional(),
    audience: aka(texts, 'audiences'),
    extraHeaders: strings,
    privateKey: signingKey.optional(),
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
    from: from(adaptConfig, isHarmless),
    ...claimKeys,
    ...jwtKeys,
    ...oidcKeys,
    oidcClientAssertion: clientAssertion.optional(),
    oidcEnablePkce: flag,
    oidcDisableUserInfo: flag,
    discoveryCaPem: aka(z.array(certificates).default([]), 'discoveryCaPems'),
    signingAlgs: algorithms,
    verboseLogging: flag,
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
  type: z.enum(['OIDC', 'JWT']),
  default: flag,
  tokenLocality,
  maxTokenTtl: tokenTtl,
  tokenNameFormat: text.default(DEFAULT_TOKEN_NAME),
  config,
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

export const authMethods = defineKind(withOneDefault.default({}), {
  name: 'auth method',
  category: 'access',
  ownerIn: 'ledger',
  namesHaveCase: true,
  mayBeLacking: false,
  collection: { ...collection, write: (writer, write) => collection.write(writer, write).catch(explainTtl) },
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
  comparable: (spec) => ({ ...spec, tokenNameFormat: spec.tokenNameFormat ?? DEFAULT_TOKEN_NAME }),
  variant: withRepeatedAlgorithm,
  exclusive: {
    field: 'default',
    title: 'default method',
    isOn: (spec) => spec.default === true,
    // Nomad leaves the rest of the method as it is, secrets included.
    turnOff: ({ client }, { id }) => collection.post(client, id, { Name: id, Default: false }),
  },
});
