import { StewardError } from '../../core/errors.ts';
import { memoize } from '../../core/memoize.ts';
import { isKeyed, isList, type Datum, type Struct } from './identity.ts';
import { compilePattern, sizeOfPattern } from './pattern.ts';
import { entriesOf, isMap, POSITION, scopeOfTurn } from './scope.ts';
import {
  fieldName,
  SelectorError,
  type Comparison,
  type Field,
  type Literal,
  type Loop,
  type Product,
  type Selector,
} from './syntax.ts';

/** Loops nest, and a pattern costs its size times the text's, so the work for one login is counted, in characters. */
const MAX_STEPS = 20_000_000;
const STEPS_PER_PART = 50;

/** Nothing, for a claim that the login lacks. */
function read({ at, path }: Field, scope: Struct): Datum | undefined {
  let datum: Datum = scope;
  for (const [depth, part] of path.entries()) {
    let next: Datum | undefined;
    if (isKeyed(datum)) next = datum.get(part);
    else if (isList(datum) && POSITION.test(part)) next = datum[Number(part)];
    if (next === undefined && isMap(datum) && depth === path.length - 1) return undefined;
    if (next === undefined) throw new SelectorError(at, `this login has no ${fieldName(path)}.`);
    datum = next;
  }
  return datum;
}

/** Tells which selectors one login matches. */
export class Evaluator {
  readonly #identity: Struct;
  readonly #product: Product;
  readonly #patternOf = memoize((literal: Literal) => ({
    pattern: compilePattern(literal),
    size: sizeOfPattern(literal.text),
  }));
  #steps = 0;

  constructor(identity: Struct, product: Product) {
    this.#identity = identity;
    this.#product = product;
  }

  /** Throws a `SelectorError` where the server's evaluation fails. To the server that is no match, even under `not`. */
  matches(selector: Selector): boolean {
    return this.#holds(selector, this.#identity);
  }

  #spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps <= MAX_STEPS) return;
    throw new StewardError('too-many', `These selectors take more than ${MAX_STEPS} steps on these claims`, {
      remedy: 'Try fewer or shorter claims, or simplify the loops and patterns.',
    });
  }

  #holds(selector: Selector, scope: Struct): boolean {
    this.#spend(STEPS_PER_PART);
    if (selector.type === 'comparison') return this.#compare(selector, read(selector.field, scope));
    if (selector.type === 'not') return !this.#holds(selector.operand, scope);
    if ('body' in selector) return this.#loop(selector, scope);
    const holds = (operand: Selector): boolean => this.#holds(operand, scope);
    return selector.type === 'and' ? selector.operands.every(holds) : selector.operands.some(holds);
  }

  #loop(loop: Loop, scope: Struct): boolean {
    const { at, path } = loop.field;
    const entries = entriesOf(read(loop.field, scope) ?? []);
    if (!entries) throw new SelectorError(at, `${fieldName(path)} is not a list.`);
    const decisive = loop.type === 'any';
    for (const entry of entries)
      if (this.#holds(loop.body, scopeOfTurn(scope, loop, ...entry)) === decisive) return decisive;
    return !decisive;
  }

  #compare(comparison: Comparison, datum: Datum | undefined): boolean {
    const { field, operator, isNegated } = comparison;
    // Consul's go-bexpr lets a missing claim pass both `matches` and `not matches`.
    if (datum === undefined && operator === 'matches' && this.#product === 'consul') return true;
    const passes = datum === undefined ? !('literal' in comparison) : this.#test(comparison, datum);
    if (passes !== undefined) return passes !== isNegated;
    throw new SelectorError(field.at, `\`${operator}\` cannot test ${fieldName(field.path)}.`);
  }

  /** Nothing, if the operator does not fit the datum. */
  #test(comparison: Comparison, datum: Datum): boolean | undefined {
    if (typeof datum === 'number') {
      const fits = comparison.operator === '==' && POSITION.test(comparison.literal.text);
      return fits ? datum === Number(comparison.literal.text) : undefined;
    }
    const length = isKeyed(datum) ? datum.size : datum.length;
    if (!('literal' in comparison)) {
      if (comparison.operator === 'is empty') return length === 0;
      return typeof datum === 'string' ? undefined : false;
    }
    const { operator, literal } = comparison;
    this.#spend(length + literal.text.length);
    if (operator === 'in') return isKeyed(datum) ? datum.has(literal.text) : datum.includes(literal.text);
    if (typeof datum !== 'string') return undefined;
    if (operator === '==') return datum === literal.text;
    const { pattern, size } = this.#patternOf(literal);
    this.#spend(size * (length + 1));
    return pattern.test(datum);
  }
}
