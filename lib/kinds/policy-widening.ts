import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../core/group-by.ts';
import { parseRules, type Rule } from './policy-rules.ts';

/** The levels that each one includes. */
const INCLUDES = new Map(
  Object.entries({
    write: ['write', 'scale', 'list', 'read', 'deny'],
    scale: ['scale', 'deny'],
    list: ['list', 'deny'],
    read: ['read', 'deny'],
  }),
);
const includes = (had: string, value: string): boolean =>
  had === value || value === 'deny' || Boolean(INCLUDES.get(had)?.includes(value));

const placeOf = ({ blocks, key }: Rule): string => JSON.stringify([blocks, key]);
/** Consul's `key` and `key_prefix` rules compete for the same keys. */
const resourceOf = ({ blocks, key }: Rule): string => (blocks[0]?.[0] ?? key).replace(/_prefix$/, '');

const rulesIn = (text: unknown = ''): readonly Rule[] | undefined =>
  typeof text === 'string' ? parseRules(text)?.rules : undefined;

/** Whether the new rules may grant what the old ones did not. In doubt, as for rules that are masked, they may. */
export function mayGrantMore(before: unknown, after: unknown): boolean {
  const [was, is] = [rulesIn(before), rulesIn(after)];
  if (!was || !is) return true;
  const [old, next] = [groupBy(was, placeOf), groupBy(is, placeOf)];
  const resources = groupBy(is, resourceOf);
  const isGained = (rule: Rule): boolean =>
    rule.value !== 'deny' && !old.get(placeOf(rule))?.some(({ value }) => includes(value, rule.value));
  // Removing a narrow rule may let a broader one apply. After a deny, that one may even be in another policy.
  function liftsRestriction(rule: Rule): boolean {
    const kept = next.get(placeOf(rule));
    if (rule.value === 'deny') return !kept?.some(({ value }) => value === 'deny');
    if (kept) return false;
    const rivals = resources.get(resourceOf(rule)) ?? [];
    return rivals.some(
      ({ blocks, value }) => !isDeepStrictEqual(blocks[0], rule.blocks[0]) && !includes(rule.value, value),
    );
  }
  return is.some(isGained) || was.some(liftsRestriction);
}
