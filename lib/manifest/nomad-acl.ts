import * as z from 'zod';
import { referenceAt } from '../kinds/acl-references.ts';
import {
  algorithms,
  bindingRules,
  claimKeys,
  configFile,
  countKeySources,
  jwtKeys,
  KEY_SOURCES,
  oidcKeys,
  texts,
  tokenLocality,
  tokenTtl,
} from '../kinds/auth-methods.ts';
import { aka } from '../values/hints.ts';
import { matching, refuse, text } from '../values/text.ts';

const DEFAULT_TOKEN_NAME = '${auth_method_type}-${auth_method_name}';

const name = matching(/^[A-Za-z0-9-]{1,128}$/, 'up to 128 letters, digits and -');
const poolName = matching(/^[\w-]{1,128}$/, 'up to 128 letters, digits, - and _').refine(
  (pool) => pool !== 'default' && pool !== 'all',
  'is built into Nomad, and cannot be changed. Remove it.',
);
const description = z
  .string()
  .refine((written) => Buffer.byteLength(written) <= 256, "is longer than Nomad's limit of 256 bytes.")
  .default('');
const strings = z.record(text, z.string()).default({});
const flag = z.boolean().default(false);
const serverPath = matching(/^\//, 'an absolute path on the Nomad servers').optional();

const described = z.strictObject({ description, meta: strings });

const jobAcl = z
  .strictObject({
    namespace: text.default('default'),
    jobId: text.optional(),
    group: text.optional(),
    task: text.optional(),
  })
  .refine(({ jobId, group }) => jobId || !group, 'needs `jobId` beside `group`.')
  .refine(({ group, task }) => group || !task, 'needs `group` beside `task`.');

const policy = z.strictObject({
  description,
  rules: aka(referenceAt('rules'), 'rulesHcl'),
  jobAcl: jobAcl.optional(),
});

const role = z.strictObject({
  description,
  policies: aka(z.array(text).min(1, 'is empty. Nomad wants a role to have a policy.'), 'policy'),
});

const privateKey = z
  .strictObject({
    pemKey: referenceAt('pemKey').optional(),
    pemKeyFile: serverPath,
    keyId: text.optional(),
    pemCert: referenceAt('pemCert').optional(),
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
    privateKey: privateKey.optional(),
  })
  .superRefine(({ keySource, keyAlgorithm, privateKey: key }, context) => {
    if ((keySource === 'private_key') !== Boolean(key))
      refuse(context, 'takes `privateKey` when `keySource` is private_key, and only then.');
    if (keyAlgorithm && keyAlgorithm.startsWith('HS') !== (keySource === 'client_secret'))
      refuse(context, 'must start with HS for client_secret, and with RS for a key.', 'keyAlgorithm');
  });

const config = z
  .strictObject({
    from: configFile,
    ...claimKeys,
    ...jwtKeys,
    ...oidcKeys,
    oidcClientAssertion: clientAssertion.optional(),
    oidcEnablePkce: flag,
    oidcDisableUserInfo: flag,
    discoveryCaPem: aka(z.array(referenceAt('discoveryCaPem')).default([]), 'discoveryCaPems'),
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

const rule = z
  .strictObject({
    description,
    selector: z.string().default(''),
    bindType: z.enum(['role', 'policy', 'management']),
    bindName: z.string().default(''),
  })
  .superRefine(({ bindType, bindName }, context) => {
    if (bindType === 'management' && bindName)
      refuse(context, 'means nothing in a management rule. Remove it.', 'bindName');
    if (bindType !== 'management' && !bindName)
      refuse(context, `is missing. Name a ${bindType}.`, 'bindName');
  });

interface Templates {
  readonly config: { readonly claimMappings: Readonly<Record<string, string>> };
  readonly tokenNameFormat: string;
  readonly bindingRules?: readonly { readonly bindName: string }[] | undefined;
}

/** Nomad stores a variable that no claim is mapped to, and then fails the login. */
function checkTemplates(method: Templates, context: z.RefinementCtx): void {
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

const authMethod = z
  .strictObject({
    type: z.enum(['OIDC', 'JWT']),
    default: flag,
    tokenLocality,
    maxTokenTtl: tokenTtl,
    tokenNameFormat: text.default(DEFAULT_TOKEN_NAME),
    config,
    bindingRules: bindingRules(rule),
  })
  .superRefine(checkTemplates)
  .superRefine(({ type, config: keys }, context) => {
    if (type === 'JWT' && countKeySources(keys) === 0) refuse(context, `needs ${KEY_SOURCES}.`, 'config');
    if (type === 'OIDC' && !(keys.oidcDiscoveryUrl && keys.oidcClientId))
      refuse(context, 'needs `oidcDiscoveryUrl` and `oidcClientId`.', 'config');
    if (keys.oidcClientAssertion?.keySource === 'client_secret' && !keys.oidcClientSecret)
      refuse(context, 'needs `oidcClientSecret` to sign its client assertion with.', 'config');
  });

const authMethods = z.record(name, authMethod).superRefine((methods, context) => {
  const [first, ...others] = Object.keys(methods).filter((key) => methods[key]?.default);
  for (const other of others)
    refuse(context, `is also set on "${first}". Nomad has one default method.`, other, 'default');
});

/** The ACL keys of a Nomad cluster. */
export const nomadAcl = {
  namespaces: z.record(name, described).default({}),
  nodePools: z.record(poolName, described).default({}),
  policies: z.record(name, policy).default({}),
  roles: z.record(name, role).default({}),
  authMethods: authMethods.default({}),
};
