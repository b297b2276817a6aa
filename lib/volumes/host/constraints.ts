import type { NodeFilter, Properties } from '../../clients/nomad/nodes.ts';
import { isProperty, type Constraint } from '../../manifest/constraints.ts';
import { inOrder, parseRange } from '../../values/versions.ts';

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** As numbers when both are, and otherwise as text. */
const order = (left: string, right: string): number =>
  NUMBER.test(left) && NUMBER.test(right)
    ? Number(left) - Number(right)
    : Buffer.compare(Buffer.from(left), Buffer.from(right));

const members = (set: string): string[] => set.split(',').map((member) => member.trim());

/** Steward chooses the node, so the rules of Nomad's scheduler are repeated here. */
export function satisfies(node: Properties, { attribute, operator, value }: Constraint): boolean {
  const left = node.get(attribute);
  const right = isProperty(value) ? node.get(value) : value;
  if (operator === 'is_set' || operator === 'is_not_set')
    return (left !== undefined) === (operator === 'is_set');
  if (operator === '!=' || operator === 'not') return (left ?? '') !== (right ?? '');
  if (left === undefined || right === undefined) return false;
  if (operator === '=' || operator === '==' || operator === 'is') return left === right;
  if (operator === 'version' || operator === 'semver') return parseRange(operator, right)?.(left) ?? false;
  if (!operator.startsWith('set_contains')) return inOrder(operator, order(left, right));
  const held = new Set(members(left));
  return members(right)[operator === 'set_contains_any' ? 'some' : 'every']((member) => held.has(member));
}

/** A filter that passes every node that meets a constraint and, if it is exact, no other. */
export function filterFor({ attribute, operator, value }: Constraint): {
  filter?: NodeFilter;
  isExact: boolean;
} {
  const filter = (test: NodeFilter['operator'], operand = value): NodeFilter => ({
    attribute,
    operator: test,
    value: operand,
  });
  // Go's regular expressions are not JavaScript's, so only the server runs them.
  if (operator === 'regexp') return { filter: filter('matches'), isExact: true };
  if (isProperty(value)) return { isExact: false };
  if (['=', '==', 'is'].includes(operator)) return { filter: filter('=='), isExact: true };
  if (['!=', 'not'].includes(operator)) return { filter: filter('!='), isExact: true };
  if (attribute.startsWith('${node.')) return { isExact: false };
  if (operator === 'is_set' || operator === 'is_not_set') return { filter: filter(operator), isExact: true };
  if (!operator.startsWith('set_contains')) return { filter: filter('is_set'), isExact: false };
  const anyMember = members(value).map((member) => member.replaceAll(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return { filter: filter('matches', anyMember.join('|')), isExact: false };
}
