// What a token may do, where and for how long, and how two tokens differ in that. Nothing here does I/O.

import { isEmpty } from '../core/empty.ts';
import { added } from '../kinds/widening.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { deliveryLinesOf } from '../manifest/deliveries.ts';
import type { TokenRights } from '../manifest/tokens.ts';
import { differences, type FieldChange } from '../reconcile/plan.ts';
import { formatDuration, parseDuration } from '../values/durations.ts';
import type { StoredToken } from '../values/stored-token.ts';
import { grantsOf, tenancyOf } from './issuers.ts';
import { hasSettingsOf, type MarkedToken } from './marker.ts';

/** A token's settings, under the manifest's keys. A change to any of them calls for a new token. */
export type Terms = Readonly<Record<string, string | boolean | readonly string[] | undefined>>;

/** The key for each first word of a line of `IssuedToken.grants`. */
const LISTS = {
  policy: 'policies',
  role: 'roles',
  service: 'serviceIdentities',
  node: 'nodeIdentities',
  template: 'templatedPolicies',
};

export function termsOfGrants({ type }: TokenRights, [first = '', ...grants]: readonly string[]): Terms {
  const [scope, tokenType] = first.split(' ');
  const lists = Object.entries(LISTS).map(([word, key]): [string, string[]] => [
    key,
    grants.filter((grant) => grant.startsWith(`${word} `)).map((grant) => grant.slice(word.length + 1)),
  ]);
  return {
    ...(type === 'nomad' ? { type: tokenType, global: scope === 'global' } : { local: scope === 'local' }),
    ...Object.fromEntries(lists),
  };
}

const lifetime = (ms: number): string => (ms === 0 ? 'never' : formatDuration(ms));

export function declaredTerms(token: DeclaredToken): Terms {
  return {
    ...termsOfGrants(token, grantsOf(token)),
    expirationTtl: lifetime(token.spec.expirationTtl),
    ...tenancyOf(token),
    description: token.type === 'consul' ? token.spec.description.trim() : undefined,
    address: token.cluster.address,
    deliver: deliveryLinesOf(token),
  };
}

/** The terms of a secret's current token. What only its value tells is taken to be as declared, without `stored`. */
function liveTerms(token: DeclaredToken, live: MarkedToken, stored: StoredToken | undefined): Terms {
  const terms = { ...declaredTerms(token), ...termsOfGrants(token, live.grants) };
  const expirationTtl = lifetime(live.expiresAt === undefined ? 0 : live.expiresAt - live.createdAt);
  if (hasSettingsOf(token, live)) return live.expiresAt === undefined ? { ...terms, expirationTtl } : terms;
  const { address, namespace, partition } = stored ?? { ...tenancyOf(token), address: token.cluster.address };
  const deliver = stored?.minted_by ? stored.delivered_to : deliveryLinesOf(token);
  return { ...terms, expirationTtl, address, namespace, partition, deliver, description: live.description };
}

const lengthOf = (ttl: unknown): number => parseDuration(String(ttl)) ?? Infinity;

export const isGrant = (field: string): boolean => field === 'type' || Object.values(LISTS).includes(field);

function widens({ field, before, after }: FieldChange, was: Terms | undefined): boolean {
  // Even a grant that goes may have been a denial. `markToken`, which has the rules, is exact.
  if (field !== 'type' && isGrant(field)) return was?.type !== 'management';
  switch (field) {
    case 'deliver':
      return added({ before, after }).length > 0;
    case 'type':
      return after === 'management';
    case 'global':
      return after === true;
    case 'local':
      return before === true;
    case 'expirationTtl':
      return isEmpty(before) ? after === 'never' : lengthOf(after) > lengthOf(before);
    case 'namespace':
    case 'partition':
      return was !== undefined;
    default:
      return false;
  }
}

/** The fields in which two tokens differ, with a mark on each that widens access (O3). A new token has no `before`. */
export const compareTerms = (before: Terms | undefined, after: Terms): FieldChange[] =>
  differences(before, after).map((change) => (widens(change, before) ? { ...change, widens: true } : change));

/** What a rotation would change of a secret's current token, or give its first. */
export const changesTo = (token: DeclaredToken, live?: MarkedToken, stored?: StoredToken): FieldChange[] =>
  compareTerms(live && liveTerms(token, live, stored), declaredTerms(token));
