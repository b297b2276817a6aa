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
  url,
} from '../kinds/auth-methods.ts';
import { consulGrants } from '../kinds/consul/grants.ts';
import { aka } from '../values/hints.ts';
import { matching, refuse, text } from '../values/text.ts';

export const isBuiltInPolicy = (policy: string): boolean => /^(global-management$|builtin\/)/i.test(policy);

const name = matching(/^[\w-]{1,256}$/, 'up to 256 letters, digits, - and _');
const policyName = matching(/^[\w-]+(\/[\w-]+)?$/, 'letters, digits, - and _, with one / at most')
  .max(128)
  .refine((policy) => !isBuiltInPolicy(policy), 'is built into Consul. Use it without declaring it.');
const description = z.string().default('');
const selector = z.string().default('');

const policy = z.strictObject({
  description,
  rules: aka(referenceAt('rules'), 'rulesHcl'),
  datacenters: texts,
});

const role = z.strictObject({ description, ...consulGrants });

const rule = z.strictObject({
  description,
  selector,
  // Consul checks it, and its releases keep adding types.
  bindType: text.toLowerCase(),
  bindName: text,
  bindVars: z.strictObject({ name: text }).optional(),
});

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
  oidcDiscoveryCaCert: referenceAt('oidcDiscoveryCaCert').optional(),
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
  oidcClientId: referenceAt('oidcClientId'),
  oidcAcrValues: texts,
  verboseOidcLogging: z.boolean().default(false),
});

const kubernetesConfig = z.strictObject({
  from: configFile,
  host: text,
  caCert: referenceAt('caCert').optional(),
  serviceAccountJwt: referenceAt('serviceAccountJwt'),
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

function distinctInAnyCase(objects: object, context: z.RefinementCtx): void {
  const seen = new Map<string, string>();
  for (const key of Object.keys(objects)) {
    const twin = seen.get(key.toLowerCase());
    if (twin) refuse(context, `is the same name as "${twin}" to Consul, which ignores case.`, key);
    seen.set(key.toLowerCase(), key);
  }
}

/** The ACL keys of a Consul cluster. */
export const consulAcl = {
  policies: z.record(policyName, policy).superRefine(distinctInAnyCase).default({}),
  roles: z.record(name, role).superRefine(distinctInAnyCase).default({}),
  authMethods: z.record(name.max(128), authMethod).superRefine(distinctInAnyCase).default({}),
};
