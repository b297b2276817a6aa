// Which changes of an object's settings may let someone do more than before (X2). Policies, roles and binding rules are
// judged together, in lib/access.

import { isEmpty } from '../core/empty.ts';
import { parseDuration } from '../values/durations.ts';

export interface Edit {
  readonly field: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

const itemsOf = (value: unknown): unknown[] => (isEmpty(value) ? [] : [value].flat());

/** What a list has, and did not have. */
export function added({ before, after }: Omit<Edit, 'field'>): unknown[] {
  const had = new Set(itemsOf(before));
  return itemsOf(after).filter((item) => !had.has(item));
}

/** An empty list of what is accepted stands for a default, which may be anything. */
const acceptsFewer = (edit: Edit): boolean =>
  !isEmpty(edit.before) && !isEmpty(edit.after) && added(edit).length === 0;

const lengthOf = (duration: unknown): number | undefined => parseDuration(String(duration)) || undefined;

/** The edits to an auth method that are known to let nobody else in, and nobody in for longer. */
const HARMLESS: readonly (readonly [fields: RegExp, when?: (edit: Edit) => boolean])[] = [
  [/^(owner|description|displayName|default|tokenNameFormat|config\.(verbose\w+|maxRetries))$/],
  // How the cluster proves itself to the provider.
  [/^config\.(oidcClientSecret|serviceAccountJwt|oidcClientAssertion\..*)$/],
  [/^config\.(oidcEnablePkce|oidcClientUsePkce)$/, ({ after }) => after === true],
  [/^tokenLocality$/, ({ after }) => after !== 'global'],
  [/^maxTokenTtl$/, ({ before, after }) => (lengthOf(after) ?? Infinity) <= (lengthOf(before) ?? Infinity)],
  [/^config\.\w+Leeway$/, ({ before, after }) => (lengthOf(after) ?? Infinity) <= (lengthOf(before) ?? 0)],
  [/^config\.boundIssuer$/, ({ before }) => isEmpty(before)],
  [
    /^config\.(boundIssuer|boundAudiences|boundIamPrincipalArns|allowedRedirectUris|signingAlgs|jwtSupportedAlgs|jwtValidationPubKeys)$/,
    acceptsFewer,
  ],
];

/** A new method gives nothing until a rule binds it. */
export function trustsOthers(edit: Edit, isNew: boolean): string | undefined {
  if (isNew || HARMLESS.some(([fields, when]) => fields.test(edit.field) && (when?.(edit) ?? true)))
    return undefined;
  if (edit.field === 'maxTokenTtl') return 'its logins last longer';
  if (edit.field === 'tokenLocality') return 'its logins work in every region or datacenter';
  return 'Steward cannot judge who else may then log in, or with which claims';
}

const DEFAULTS = new Map([
  ['nodePoolConfig.default', 'pool'],
  ['vaultConfig.default', 'Vault cluster'],
  ['consulConfig.default', 'Consul cluster'],
]);

/** What a namespace's jobs may use and could not. A list of what is allowed allows all while it is empty. */
export function loosensLimits(edit: Edit, isNew: boolean): string | undefined {
  const { field, before, after } = edit;
  const gain = (things: readonly unknown[]): string | undefined =>
    things.length > 0 ? `its jobs may use ${things.join(', ')}` : undefined;
  if (isNew) return undefined;
  if (/\.(disabled\w+|denied)$/.test(field)) return gain(added({ before: after, after: before }));
  const what = DEFAULTS.get(field);
  if (what) return gain([`the ${what} ${isEmpty(after) ? 'default' : String(after)}`]);
  if (isEmpty(before)) return undefined;
  if (field === 'quota') return 'Steward cannot judge how much more its jobs may use';
  if (/\.(enabled\w+|allowed)$/.test(field))
    return gain(isEmpty(after) ? ['any that is not ruled out'] : added(edit));
  return undefined;
}

/** A limit that is not set is none, and one below 0 allows nothing. */
export function raisesQuota({ field, before, after }: Edit, isNew: boolean): string | undefined {
  if (isNew || !field.startsWith('limits.') || before === undefined) return undefined;
  if (after === undefined) return 'its namespaces no longer have this limit';
  // Only a count of devices can be 0.
  if (before === 0 || after === 0) return 'Steward cannot judge whether its namespaces may use more';
  return Number(after) > Math.max(0, Number(before)) ? 'its namespaces may use more' : undefined;
}

export const lengthensIdentities = ({ field, before, after }: Edit, isNew: boolean): string | undefined =>
  !isNew && field === 'nodeIdentityTtl' && (lengthOf(after) ?? 0) > (lengthOf(before) ?? 0)
    ? "its nodes' identities last longer"
    : undefined;
