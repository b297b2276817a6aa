import { unquote } from './go-string.ts';
import { pointerParts, SelectorError, type Field, type Literal, type Product } from './syntax.ts';

/** A pattern for `Scanner.take`, in which a space stands for any run of go-bexpr's white space. */
export const token = (source: string): RegExp => new RegExp(source.replaceAll(' ', '(?:[ \t\r\n]+)'), 'y');

const NAME = { nomad: /[A-Za-z][\w/]*/y, consul: /[A-Za-z]\w*/y };
const PART = { nomad: /\.(?:[A-Za-z][\w/]*|\d+)/y, consul: /\.[A-Za-z]\w*/y };
const POINTER = /"(?:\/[-\p{L}\p{N}_.~:|]+)+"|""/uy;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?/y;
const STRING = /"[^"]*"|`[^`]*`/y;
const SPACE = token(' ');
const AFTER_WORD = token('(?= |[)}=!]|$)');
const AFTER_NUMBER = token('(?= |[)]|$)');

/** A position in a selector's text, and the words that can be read there. */
export class Scanner {
  readonly product: Product;
  readonly #text: string;
  #at = 0;

  constructor(text: string, product: Product) {
    this.#text = text;
    this.product = product;
  }

  get at(): number {
    return this.#at;
  }

  /** Whether a sticky pattern matches here. */
  sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    return pattern.test(this.#text);
  }

  /** Moves past a sticky pattern, if it matches here. */
  take(pattern: RegExp): string | undefined {
    if (!this.sees(pattern)) return undefined;
    const taken = this.#text.slice(this.#at, pattern.lastIndex);
    this.#at = pattern.lastIndex;
    return taken;
  }

  skipSpace(): void {
    this.take(SPACE);
  }

  /** Throws, at the next thing that is written. */
  fail(message: string): never {
    this.skipSpace();
    throw new SelectorError(this.#at, message);
  }

  name(): string | undefined {
    return this.take(NAME[this.product]);
  }

  field(): Field {
    const { at, path } = this.#path() ?? this.fail('expected a field, such as list.groups, with no quotes.');
    return { at, path };
  }

  /** A field or a literal. Only what follows it tells which. */
  term(expected: string): Literal {
    const at = this.#at;
    const spelledAsField = this.#path();
    if (spelledAsField) return spelledAsField;
    const text = this.#number() ?? this.#string();
    if (text !== undefined) return { at, text };
    if (this.sees(/['‘“]/y)) this.fail('text takes "straight double quotes" or `backticks`.');
    return this.fail(`expected ${expected}.`);
  }

  #path(): (Literal & Field) | undefined {
    const at = this.#at;
    const pointer = this.product === 'nomad' && this.take(POINTER);
    if (pointer) {
      const path = pointerParts(pointer.slice(1, -1));
      return { at, path, text: path.join('/'), isPointer: true };
    }
    const path: string[] = [];
    for (let part = this.name(); part !== undefined; part = this.#nextPart()) path.push(part);
    if (path.length === 0) return undefined;
    if (this.sees(AFTER_WORD)) return { at, path, text: path.join('.') };
    const [character] = this.#text.slice(this.#at);
    return this.fail(
      `a bare word cannot hold ${JSON.stringify(character)} here. Quote text, as "on-call", and write such a field as value["on-call"].`,
    );
  }

  #nextPart(): string | undefined {
    if (!this.take(/\[/y)) return this.take(PART[this.product])?.slice(1);
    this.skipSpace();
    const part = this.#string() ?? this.fail('expected a name in double quotes, as in value["on-call"].');
    this.skipSpace();
    return this.take(/]/y) ? part : this.fail('expected "]".');
  }

  #number(): string | undefined {
    const at = this.#at;
    const number = this.take(NUMBER);
    if (number === undefined || this.sees(AFTER_NUMBER)) return number;
    throw new SelectorError(at, 'this is not a number followed by a space. Put it in double quotes.');
  }

  #string(): string | undefined {
    const at = this.#at;
    const quoted = this.take(STRING);
    if (quoted) return unquote(quoted, at);
    return this.sees(/["`]/y) ? this.fail('this quote is never closed. Close it.') : undefined;
  }
}
