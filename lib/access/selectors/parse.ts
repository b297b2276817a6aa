import { Scanner, token } from './scanner.ts';
import {
  MAX_DEPTH,
  MAX_LENGTH,
  SelectorError,
  type Comparison,
  type Loop,
  type Product,
  type Selector,
  type Test,
} from './syntax.ts';

const OPERATORS: readonly (readonly [spelling: string, Test['operator'], isNegated: boolean])[] = [
  [' ?== ?', '==', false],
  [' ?!= ?', '==', true],
  [' in ', 'in', false],
  [' not in ', 'in', true],
  [' contains ', 'in', false],
  [' not contains ', 'in', true],
  [' matches ', 'matches', false],
  [' not matches ', 'matches', true],
  [' is empty', 'is empty', false],
  [' is not empty', 'is empty', true],
  [' is nil', 'is nil', false],
  [' is not nil', 'is nil', true],
];
const OPERATOR_TOKENS = OPERATORS.map(([spelling, operator, isNegated]) => ({
  pattern: token(spelling),
  operator,
  isNegated,
  isFieldLast: spelling.endsWith(' in '),
}));
const ANY_OPERATOR = OPERATORS.map(([spelling]) => spelling).join('|');

const JOINS = { and: token(' and '), or: token(' or ') };
const NOT = token('not ');
const NOT_AS_WORD = token(`not(?:${ANY_OPERATOR})`);
const NOT_BEFORE_NOT = token('not not ');
/** In `all in list.groups`, `all` is a group. */
const LOOP = token(`(?:any|all)(?!${ANY_OPERATOR}) `);
const AS = token(' as ');
const COMMA = token(' ?, ?');
const DANGLING_JOIN = token(' (?:and|or)$');
const DANGLING_OPERATOR = token(' (?:not )?(?:in|contains|matches)$');
const UNSPACED = token(' ?(?:and|or|(?:not )?(?:in|contains|matches))\\b');

const IN_PARENTHESES = 'Put the whole of `any` or `all` in parentheses.';
const NEEDS_SPACES = 'this word needs a space on each side.';

function parseComparison(scanner: Scanner): Comparison {
  const first = scanner.term('a comparison, such as "ops" in list.groups');
  const found = OPERATOR_TOKENS.find(({ pattern }) => scanner.sees(pattern));
  if (!found) {
    if (scanner.sees(DANGLING_OPERATOR)) scanner.fail('nothing follows this operator. Complete it.');
    if (scanner.sees(UNSPACED)) scanner.fail('expected an operator, with a space on each side.');
    scanner.fail('expected ==, !=, in, contains, matches or is empty. Text with spaces needs double quotes.');
  }
  const { pattern, operator, isNegated, isFieldLast } = found;
  if (operator === 'is nil' && scanner.product === 'consul')
    scanner.fail('Consul has no `is nil`. Use `is empty`.');
  scanner.take(pattern);

  const common = { type: 'comparison', isNegated } as const;
  if (isFieldLast) return { ...common, operator: 'in', literal: first, field: scanner.field() };
  if (!first.path) throw new SelectorError(first.at, 'expected a field, such as value.team, with no quotes.');
  const field = { at: first.at, path: first.path };
  if (operator === 'is empty' || operator === 'is nil') return { ...common, operator, field };
  return { ...common, operator, field, literal: scanner.term('text to compare with') };
}

/** What stands between two brackets, or is the whole selector, up to and with its `end`. */
function parseEnclosed(scanner: Scanner, depth: number, end: RegExp, endName: string): Selector {
  if (depth > MAX_DEPTH) scanner.fail(`this nests deeper than the limit of ${MAX_DEPTH}. Split the rule.`);
  scanner.skipSpace();
  const selector = parseJoined(scanner, 'or', () =>
    scanner.sees(LOOP)
      ? parseLoop(scanner, depth)
      : parseJoined(scanner, 'and', () => parseOperand(scanner, depth)),
  );
  if (scanner.sees(DANGLING_JOIN)) scanner.fail('nothing follows this word. Remove it.');
  if (scanner.sees(UNSPACED) && scanner.sees(/\s*(?:and|or)/y)) scanner.fail(NEEDS_SPACES);
  scanner.skipSpace();
  return scanner.take(end) === undefined ? scanner.fail(`expected \`and\`, \`or\` or ${endName}.`) : selector;
}

function parseJoined(scanner: Scanner, type: 'and' | 'or', parseOne: () => Selector): Selector {
  const first = parseOne();
  const operands = [first];
  while (scanner.take(JOINS[type])) operands.push(parseOne());
  return operands.length === 1 ? first : { type, operands };
}

function parseOperand(scanner: Scanner, depth: number): Selector {
  let isNegated = false;
  while (scanner.sees(NOT)) {
    // The servers would take it for the text "not".
    if (scanner.sees(NOT_AS_WORD) && !scanner.sees(NOT_BEFORE_NOT))
      scanner.fail('this operator has nothing before it. Add what it tests.');
    scanner.take(NOT);
    isNegated = !isNegated;
  }
  if (scanner.sees(LOOP)) scanner.fail(`a loop cannot follow \`and\` or \`not\`. ${IN_PARENTHESES}`);
  const operand = scanner.take(/\(/y)
    ? parseEnclosed(scanner, depth + 1, /\)/y, '")"')
    : parseComparison(scanner);
  return isNegated ? { type: 'not', operand } : operand;
}

function parseLoop(scanner: Scanner, depth: number): Loop {
  if (scanner.product === 'consul') scanner.fail('Consul has no `any` or `all`. Use `in`.');
  const type = scanner.take(LOOP)?.startsWith('any') ? 'any' : 'all';
  const field = scanner.field();
  if (!scanner.take(AS)) scanner.fail('expected `as`, as in: any list.groups as group { group == "ops" }.');
  const name = (): string => scanner.name() ?? scanner.take(/_/y) ?? scanner.fail('expected a name.');
  const names = [name()];
  if (scanner.take(COMMA)) names.push(name());
  if (names.every((written) => written === '_')) scanner.fail('expected a name other than _ before this.');
  scanner.skipSpace();
  if (!scanner.take(/\{/y)) scanner.fail('expected "{".');
  const body = parseEnclosed(scanner, depth + 1, /\}/y, '"}"');
  if (scanner.sees(JOINS.and) || scanner.sees(JOINS.or))
    scanner.fail(`nothing can follow a loop. ${IN_PARENTHESES}`);
  return { type, field, names, body };
}

/** Reads the text once, with no going back. Throws a `SelectorError`. Empty text matches every login. */
export function parseSelector(text: string, product: Product): Selector {
  if (text === '') return { type: 'and', operands: [] };
  if (text.length > MAX_LENGTH)
    throw new SelectorError(
      MAX_LENGTH,
      `this is past the limit of ${MAX_LENGTH} characters. Split the rule.`,
    );
  return parseEnclosed(new Scanner(text, product), 0, /$/y, 'the end');
}
