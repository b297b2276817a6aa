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
  [/^(description|displayName|default|tokenNameFormat|config\.(verbose\w+|maxRetries))$/],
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
