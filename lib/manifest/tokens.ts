import * as z from 'zod';
import type { ConsulTokenSpec } from '../clients/consul/tokens.ts';
import type { NomadTokenSpec } from '../clients/nomad/tokens.ts';
import { DAY } from '../core/clock.ts';
import { consulGrants } from '../kinds/consul/grants.ts';
import * as targets from '../targets/all.ts';
import { formatDuration, parseDuration } from '../values/durations.ts';
import { aka } from '../values/hints.ts';
import { matching, refuse, text, texts } from '../values/text.ts';
import { rotation, type RotationSchedule } from './rotation.ts';

const delivery = z
  .strictObject({ ...targets })
  .partial()
  .transform((written, context) => {
    const [only, another] = Object.entries(written).flatMap(([key, value]) =>
      value ? { key, ...value } : [],
    );
    if (only && !another) return only;
    return refuse(context, `must have exactly one of these keys: ${Object.keys(targets).join(', ')}.`);
  });

/** In milliseconds; 0 for a token that never expires. */
const lifetime = z.string().transform((written, context) => {
  if (written.toLowerCase() === 'never') return 0;
  const ms = parseDuration(written) ?? 0;
  return ms > 0 ? ms : refuse(context, 'must be a duration such as 24h or 30d, or `never`.');
});

const lifecycle = {
  owner: text.optional(),
  expirationTtl: aka(lifetime.default(DAY), 'ttl'),
  rotation: rotation.prefault({}),
  secretName: matching(/^[\w/+=.@-]+$/, 'a name made of letters, digits and / _ + = . @ -').optional(),
  deliver: z.array(delivery).default([]),
};

/** T7: a token must survive a whole rotation window being lost. */
function outlivesItsSchedule(
  token: { expirationTtl: number; rotation: RotationSchedule },
  context: z.RefinementCtx,
): void {
  const { interval, window, grace } = token.rotation;
  const needed = 2 * interval + window + grace;
  if (token.expirationTtl === 0 || token.expirationTtl >= needed) return;
  const message =
    `(${formatDuration(token.expirationTtl)}) could let the token expire: its schedule needs ${formatDuration(needed)} ` +
    '(2 × interval + window + grace). Rotate more often, raise it, or set it to `never`.';
  refuse(context, message, 'expirationTtl');
}

/** What a token may do, and where: the keys that `tokens` and `access` share. */
export const nomadRights = {
  type: z.enum(['client', 'management']).default('client'),
  policies: aka(texts, 'policy'),
  roles: aka(texts, 'role'),
  global: z.boolean().default(false),
};

export const consulRights = {
  ...consulGrants,
  roles: aka(texts, 'role'),
  local: z.boolean().default(false),
  namespace: text.optional(),
  partition: text.optional(),
};

export function checkNomadRights(
  { type, policies, roles }: z.output<z.ZodObject<typeof nomadRights>>,
  context: z.RefinementCtx,
): void {
  const granted = policies.length + roles.length > 0;
  if (type === 'client' && !granted) refuse(context, 'grants nothing. Give it `policies` or `roles`.');
  if (type === 'management' && granted)
    refuse(context, 'is a management token. Remove its policies and roles.');
}

export function checkConsulRights(
  token: z.output<z.ZodObject<typeof consulRights>>,
  context: z.RefinementCtx,
): void {
  const { policies, roles, serviceIdentities, nodeIdentities, templatedPolicies } = token;
  if ([policies, roles, serviceIdentities, nodeIdentities, templatedPolicies].flat().length === 0) {
    refuse(context, 'grants nothing. Give it policies, roles, identities or templated policies.');
  }
  if (token.local && serviceIdentities.some(({ datacenters }) => datacenters.length > 0)) {
    refuse(context, 'of a local token cannot name datacenters. Remove them.', 'serviceIdentities');
  }
}

export const nomadToken = z
  .strictObject({ ...nomadRights, ...lifecycle })
  .superRefine(outlivesItsSchedule)
  .superRefine(checkNomadRights);

export const consulToken = z
  .strictObject({ description: z.string().default(''), ...consulRights, ...lifecycle })
  .superRefine(outlivesItsSchedule)
  .superRefine(checkConsulRights);

/** All that it takes to mint a token. */
export type TokenRights =
  | { readonly type: 'nomad'; readonly spec: NomadTokenSpec }
  | { readonly type: 'consul'; readonly spec: ConsulTokenSpec };

export type NomadToken = z.output<typeof nomadToken>;
export type ConsulToken = z.output<typeof consulToken>;
