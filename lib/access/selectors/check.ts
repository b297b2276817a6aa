import { nearest, suggest } from '../../values/spelling.ts';
import { isKeyed, isList, type Datum, type Struct } from './identity.ts';
import { compilePattern, sizeOfPattern, tooLarge } from './pattern.ts';
import { entriesOf, isMap, POSITION, scopeOfTurn } from './scope.ts';
import {
  fieldName,
  MAX_LENGTH,
  SelectorError,
  type Comparison,
  type Field,
  type Literal,
  type Loop,
  type Product,
  type Selector,
  type Test,
} from './syntax.ts';

/**
 * Nomad checks only a selector's syntax. It takes a field that no claim is mapped to for empty, so that `not in` and
 * `!=` hold for everyone, and an operator that does not fit its field for no match.
 */

type Type = 'text' | 'a position' | 'a list' | 'a map of fields' | 'a group of fields';

function typeOf(datum: Datum): Type {
  if (typeof datum === 'string') return 'text';
  if (typeof datum === 'number') return 'a position';
  if (isList(datum)) return 'a list';
  return isMap(datum) ? 'a map of fields' : 'a group of fields';
}

const OPERATORS: Record<Product, Partial<Record<Type, readonly Test['operator'][]>>> = {
  nomad: {
    text: ['==', 'in', 'matches', 'is empty'],
    'a position': ['=='],
    'a list': ['in', 'is empty', 'is nil'],
    'a map of fields': ['in', 'is empty'],
  },
  consul: {
    text: ['==', 'in', 'matches'],
    'a list': ['in', 'is empty'],
    'a map of fields': ['in', 'is empty'],
  },
};

/** The setting that gives each map its fields. */
const SETTINGS = new Map([
  ['value', 'config.claimMappings'],
  ['list', 'config.listClaimMappings'],
  ['entity_tags', 'config.iamEntityTags'],
]);

function namesIn(datum: Datum, path: readonly string[] = []): string[] {
  if (!isKeyed(datum)) return [fieldName(path)];
  return [...datum].flatMap(([key, inner]) => namesIn(inner, [...path, key]));
}

function unknownField({ at, path }: Field, scope: Struct): SelectorError {
  const [group = '', key] = path;
  const name = fieldName(path).slice(0, 200);
  if (scope.has('entity_name') && !scope.has(group) && ['entity_path', 'entity_tags'].includes(group))
    return new SelectorError(at, `${name} is always empty. Set \`config.enableIamEntityDetails\`.`);
  const known = namesIn(scope);
  const elsewhere = known.find((other) => other.endsWith(`.${path.at(-1)}`));
  const meant = elsewhere ?? nearest(name, known);
  const setting = path.length === 2 && scope.has(group) && SETTINGS.get(group);
  if (!setting)
    return new SelectorError(at, `a login has no field ${name}. ${suggest(meant ?? name, known)}`);
  const remedy = meant ? `Did you mean ${meant}?` : `Add "${key?.slice(0, 200)}" there.`;
  return new SelectorError(at, `${name} is not in \`${setting}\`, so no login has it. ${remedy}`);
}

class Checker {
  readonly #product: Product;
  #sizeOfPatterns = 0;

  constructor(product: Product) {
    this.#product = product;
  }

  check(selector: Selector, scope: Struct): void {
    if (selector.type === 'comparison') this.#comparison(selector, scope);
    else if (selector.type === 'not') this.check(selector.operand, scope);
    else if ('body' in selector) this.#loop(selector, scope);
    else for (const operand of selector.operands) this.check(operand, scope);
  }

  #resolve(field: Field, scope: Struct): Datum {
    return field.path.reduce<Datum>((parent, part) => {
      if (isList(parent) && this.#product === 'nomad' && POSITION.test(part)) return '';
      const datum = isKeyed(parent) ? parent.get(part) : undefined;
      if (datum === undefined) throw unknownField(field, scope);
      return datum;
    }, scope);
  }

  #loop(loop: Loop, scope: Struct): void {
    const { at, path } = loop.field;
    const [turn] = entriesOf(this.#resolve(loop.field, scope)) ?? [];
    if (!turn) throw new SelectorError(at, `${fieldName(path)} has no items to loop over. Name a list.`);
    const [key, item] = loop.names;
    // go-bexpr finds each item by its path, which the key's name would hide.
    if (item !== undefined && item !== '_' && (key === item || key === path[0]))
      throw new SelectorError(at, `this loop uses the name ${key} twice. Choose another.`);
    this.check(loop.body, scopeOfTurn(scope, loop, ...turn));
  }

  #comparison(comparison: Comparison, scope: Struct): void {
    const { field, operator } = comparison;
    const type = typeOf(this.#resolve(field, scope));
    const allowed = OPERATORS[this.#product][type] ?? [];
    if (!allowed.includes(operator)) {
      const remedy = allowed.length > 0 ? `Use one of: ${allowed.join(', ')}.` : 'Name one of them.';
      const message = `${fieldName(field.path)} is ${type}, which \`${operator}\` cannot test. ${remedy}`;
      throw new SelectorError(field.at, message);
    }
    if (!('literal' in comparison)) return;
    const { literal } = comparison;
    checkSpelling(literal, scope);
    if (type === 'a map of fields')
      this.#resolve({ at: literal.at, path: [...field.path, literal.text] }, scope);
    if (type === 'a position' && !POSITION.test(literal.text))
      throw new SelectorError(literal.at, 'a position is a whole number. Write one, such as 0.');
    if (operator !== 'matches') return;
    this.#sizeOfPatterns += sizeOfPattern(literal.text);
    if (this.#sizeOfPatterns > MAX_LENGTH) throw tooLarge(literal);
    compilePattern(literal);
  }
}

/** Refuses a literal that the server reads otherwise than a person does. */
function checkSpelling(
  { at, text, path: [first = '', ...rest] = [], isPointer }: Literal,
  scope: Struct,
): void {
  if (isPointer && text !== '')
    throw new SelectorError(
      at,
      `Nomad drops the first / in double quotes. Write \`/${text}\`, in backticks.`,
    );
  const datum = scope.get(first);
  if (datum === undefined || (isKeyed(datum) && rest.length === 0)) return;
  const message = `${text} is taken as text here, since two fields cannot be compared. If text is meant, quote it.`;
  throw new SelectorError(at, message);
}

/** Throws a `SelectorError` for the first part that cannot work as written. `identity` has every field. */
export function checkSelector(selector: Selector, identity: Struct, product: Product): void {
  new Checker(product).check(selector, identity);
}
