import * as z from 'zod';
import { aka } from '../values/hints.ts';
import { matching, refuse } from '../values/text.ts';
import { parseRange } from '../values/versions.ts';

const OPERATORS = [
  '=',
  '==',
  'is',
  '!=',
  'not',
  '<',
  '<=',
  '>',
  '>=',
  'is_set',
  'is_not_set',
  'regexp',
  'version',
  'semver',
  'set_contains',
  'set_contains_all',
  'set_contains_any',
] as const;

const PROPERTY = /^\$\{(node\.(unique\.(id|name)|datacenter|class|pool)|(attr|meta)\.[^{}]+)\}$/;
const PROPERTIES =
  '${attr.KEY}, ${meta.KEY}, ${node.unique.id}, ${node.unique.name}, ${node.datacenter}, ${node.class} or ${node.pool}';

/** Nomad reads a constraint's value from the node too, when it is written as a property. */
export const isProperty = (operand: string): boolean => operand.startsWith('${');

function faultInValue({ operator, value }: Constraint): string | undefined {
  if (operator === 'is_set' || operator === 'is_not_set')
    return value ? `means nothing to \`${operator}\`. Remove it.` : undefined;
  if (!value) return 'is missing. Add it.';
  if ((operator === 'version' || operator === 'semver') && !parseRange(operator, value))
    return `is not a range that \`${operator}\` takes. Write one such as ">= 1.10, < 2".`;
  if (!isProperty(value)) return undefined;
  if (operator === 'regexp') return 'must be the regular expression itself.';
  return PROPERTY.test(value) ? undefined : `must be plain text, or one of ${PROPERTIES}.`;
}

const operator = z.enum(OPERATORS, {
  error: ({ input }) => `cannot be ${JSON.stringify(input)} for a volume. Use one of: ${OPERATORS.join(' ')}`,
});

const keys = z.strictObject({
  attribute: aka(matching(PROPERTY, `one of ${PROPERTIES}`), 'lTarget').describe(
    'What to test: `${attr.KEY}`, `${meta.KEY}`, `${node.unique.id}`, `${node.unique.name}`, `${node.datacenter}`, `${node.class}` or `${node.pool}`.',
  ),
  operator: aka(operator.default('='), 'operand').describe('How to compare it with `value`.'),
  value: aka(z.string().default(''), 'rTarget').describe(
    'Text, or another property of the node. Every operator needs it but `is_set` and `is_not_set`.',
  ),
});
export type Constraint = z.output<typeof keys>;

export const constraint = keys.superRefine((parsed, context) => {
  const fault = faultInValue(parsed);
  if (fault) refuse(context, fault, 'value');
});
