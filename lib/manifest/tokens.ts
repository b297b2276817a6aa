import * as z from 'zod';
import type { ConsulTokenSpec } from '../clients/consul/tokens.ts';
import type { NomadTokenSpec } from '../clients/nomad/tokens.ts';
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
const lifetime = z
  .string()
  .transform((written, context) => {
    if (written.toLowerCase() === 'never') return 0;
    const ms = parseDuration(written) ?? 0;
    return ms > 0 ? ms : refuse(context, 'must be a duration such as 24h or 30d, or `never`.');
  })
  .meta({ title: 'duration' });

const lifecycle = {
  owner: text
    .optional()
    .describe('Who answers for the token. `status` and `audit` show it, and changing it rotates nothing.'),
  expirationTtl: aka(lifetime.prefault('24h'), 'ttl').describe(
    'How long each token lasts, or `never`. At least 2 × interval + window + grace of its rotation. Nomad caps it at `acl.token_max_expiration_ttl` (24h by default), and Consul before 1.16 at 24h.',
  ),
  rotation: rotation.prefault({}).describe('When the token is replaced.'),
  secretName: matching(/^[\w/+=.@-]+$/, 'a name made of letters, digits and / _ + = . @ -')
    .optional()
    .describe("The name of the token's secret, in up to 100 characters. By default, `NAME/CLUSTER/TOKEN`."),
  deliver: z
    .array(delivery)
    .default([])
    .describe('Other places that get each new token. An entry has exactly one key.'),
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
  type: z
    .enum(['client', 'management'])
    .default('client')
    .describe(
      'A client token needs `policies` or `roles`. A management token may do everything, and takes neither.',
    ),
  policies: aka(texts, 'policy').describe('The names of its policies. Each must exist or be declared.'),
  roles: aka(texts, 'role').describe('The names of its roles. Each must exist or be declared.'),
  global: z.boolean().default(false).describe('Makes the token work in every region.'),
};

export const consulRights = {
  ...consulGrants,
  roles: aka(texts, 'role').describe('The names of its roles. Each must exist or be declared.'),
  local: z.boolean().default(false).describe('Makes the token work only in the datacenter that minted it.'),
  namespace: text
    .optional()
    .describe("Consul Enterprise only. The token's namespace. By default, the cluster's."),
  partition: text
    .optional()
    .describe("Consul Enterprise only. The token's partition. By default, the cluster's."),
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
  .strictObject({
    description: z
      .string()
      .default('')
      .describe("The token's description in Consul, to which Steward adds its marker."),
    ...consulRights,
    ...lifecycle,
  })
  .superRefine(outlivesItsSchedule)
  .superRefine(checkConsulRights);

/** All that it takes to mint a token. */
export type TokenRights =
  | { readonly type: 'nomad'; readonly spec: NomadTokenSpec }
  | { readonly type: 'consul'; readonly spec: ConsulTokenSpec };

export type NomadToken = z.output<typeof nomadToken>;
export type ConsulToken = z.output<typeof consulToken>;
