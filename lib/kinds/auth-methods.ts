import * as z from 'zod';
import { duration, formatDuration, signedDuration } from '../values/durations.ts';
import { aka, from } from '../values/hints.ts';
import { fold } from '../values/spelling.ts';
import { refuse, text } from '../values/text.ts';
import { referenceAt } from './acl-references.ts';

/** What Nomad's and Consul's auth methods have in common. */

export const texts = z.array(text).default([]);
export const tokenLocality = z.enum(['local', 'global']).default('local');

export const url = z
  .string()
  .refine(
    (written) => /^https?:\/\//i.test(written) && URL.canParse(written),
    'must be a URL that starts with https://. Look for a placeholder that was not filled in.',
  );

export const algorithms = z
  .array(z.enum(['RS256', 'RS384', 'RS512', 'ES256', 'ES384', 'ES512', 'PS256', 'PS384', 'PS512', 'EdDSA']))
  .default([]);

/** In one spelling, so that equal durations compare equal. Zero is what both servers call unset. */
export const showDuration = (ms: number): string | undefined => (ms === 0 ? undefined : formatDuration(ms));

export const tokenTtl = duration.refine((ms) => ms > 0, 'must be more than 0.').transform(formatDuration);
const leeway = signedDuration.transform(showDuration).optional();
const claims = z.record(text, text).default({});

/** A file for `-config` holds empty text for what is unset, and may count a duration in nanoseconds. */
export const configFile = from((config) =>
  Object.fromEntries(
    Object.entries(config).flatMap(([key, value]) => {
      if (value === '') return [];
      const isCount = fold(key).endsWith('leeway') && typeof value === 'string' && /^-?\d+$/.test(value);
      return [[key, isCount ? `${value}ns` : value]];
    }),
  ),
);

export const claimKeys = {
  oidcDiscoveryUrl: url.optional(),
  boundAudiences: aka(texts, 'audiences'),
  claimMappings: claims,
  listClaimMappings: claims,
};

export const jwtKeys = {
  jwksUrl: url.optional(),
  jwksCaCert: referenceAt('jwksCaCert').optional(),
  jwtValidationPubKeys: z.array(referenceAt('jwtValidationPubKeys')).default([]),
  boundIssuer: aka(texts, 'boundIssuers'),
  expirationLeeway: leeway,
  notBeforeLeeway: leeway,
  clockSkewLeeway: leeway,
};

export const oidcKeys = {
  oidcClientId: referenceAt('oidcClientId').optional(),
  oidcClientSecret: referenceAt('oidcClientSecret').optional(),
  // People write [""] for none. In the other lists, empty text is a check that was never filled in.
  oidcScopes: z.array(z.string()).default([]),
  allowedRedirectUris: texts,
};

export const KEY_SOURCES = '`jwksUrl`, `jwtValidationPubKeys` or `oidcDiscoveryUrl`';

export const countKeySources = (config: {
  jwksUrl?: string | undefined;
  oidcDiscoveryUrl?: string | undefined;
  jwtValidationPubKeys: readonly unknown[];
}): number =>
  [config.jwksUrl, config.oidcDiscoveryUrl, config.jwtValidationPubKeys[0]].filter(Boolean).length;

/** Two binding rules that agree in this are twins. */
export const grantOf = (rule: Readonly<Record<string, unknown>>): string =>
  JSON.stringify([rule.selector, rule.bindType, rule.bindName, rule.bindVars].map((part) => part || ''));

/** Absent, it leaves a method's rules to others. Present, it is the whole list. */
export function bindingRules<Rule extends z.ZodType<Record<string, unknown>>>(
  rule: Rule,
): z.ZodOptional<z.ZodArray<Rule>> {
  const list = z.array(rule).superRefine((rules, context) => {
    const seen = new Set<string>();
    for (const [index, grant] of rules.map(grantOf).entries()) {
      if (seen.has(grant)) refuse(context, 'is the twin of an earlier rule. Remove one.', index);
      seen.add(grant);
    }
  });
  return aka(list.optional(), 'bindingRule');
}
