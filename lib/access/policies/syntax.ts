// The structure of a policy's text. HashiCorp's own parser takes longer to load than a plan takes to run, gives no
// lines, and loses the order of repeated keys.

import { Scanner, SyntaxFault, type Token } from './scanner.ts';

export const MAX_LENGTH = 4_000_000;
export const MAX_DEPTH = 16;

/** `namespace "prod" { ... }` has two keys, and `policy = "read"` has one. */
export interface Item {
  readonly keys: readonly string[];
  readonly value: Value;
  readonly line: number;
}

export interface Block {
  readonly items: readonly Item[];
}

export type Value = string | Block | Value[];

export const isBlock = (value: Value): value is Block => typeof value === 'object' && 'items' in value;

/** The servers read a JSON object that holds only objects as labelled blocks, and a list of objects as repeated ones. */
function asBlocks(item: Item): Item[] {
  const { keys, value } = item;
  if (Array.isArray(value) && value.length > 0 && value.every(isBlock))
    return value.flatMap((block) => asBlocks({ ...item, value: block }));
  if (!isBlock(value)) return [item];
  if (value.items.length > 0 && value.items.every((inner) => isBlock(inner.value)))
    return value.items.flatMap((inner) => asBlocks({ ...inner, keys: [...keys, ...inner.keys] }));
  return [{ ...item, value: { items: value.items.flatMap(asBlocks) } }];
}

class Parser {
  readonly #scanner: Scanner;
  readonly #isJson: boolean;
  #token: Token;

  constructor(text: string) {
    this.#isJson = text.trimStart().startsWith('{');
    this.#scanner = new Scanner(text, this.#isJson);
    this.#token = this.#scanner.next();
  }

  document(): Item[] {
    const items = this.#isJson ? this.#block(this.#take(), 1).items.flatMap(asBlocks) : this.#items(0);
    if (this.#token.kind !== 'end') throw this.#unexpected('a rule');
    return items;
  }

  #take(): Token {
    const taken = this.#token;
    this.#token = this.#scanner.next();
    return taken;
  }

  #isAt(mark: string): boolean {
    return this.#token.kind === 'mark' && this.#token.text === mark;
  }

  #skip(mark: string): boolean {
    const isThere = this.#isAt(mark);
    if (isThere) this.#take();
    return isThere;
  }

  #unexpected(wanted: string): SyntaxFault {
    const { text, line } = this.#token;
    const closes = this.#isAt('}') || this.#isAt(']');
    return new SyntaxFault(line, closes ? `this ${text} closes nothing` : `${wanted} is expected here`);
  }

  #close(opening: Token, mark: string, wanted: string): void {
    if (this.#token.kind === 'end')
      throw new SyntaxFault(opening.line, `this ${opening.text} is never closed`);
    if (!this.#skip(mark)) throw this.#unexpected(wanted);
  }

  #isAtKey(): boolean {
    return this.#token.kind === 'string' || (this.#token.kind === 'word' && !this.#isJson);
  }

  #items(depth: number): Item[] {
    const items: Item[] = [];
    while (this.#isAtKey()) {
      const { line } = this.#token;
      const keys: string[] = [];
      while (this.#isAtKey()) keys.push(this.#take().text);
      const isAssigned = keys.length === 1 && this.#skip(this.#isJson ? ':' : '=');
      if (!isAssigned && (this.#isJson || !this.#isAt('{')))
        throw new SyntaxFault(line, `a key needs ${this.#isJson ? 'a :' : 'an = or a {'} after it`);
      items.push({ keys, value: this.#value(depth + keys.length), line });
      if (!this.#skip(',') && this.#isJson) break;
    }
    return items;
  }

  #value(depth: number): Value {
    const { kind, line } = this.#token;
    if (depth > MAX_DEPTH)
      throw new SyntaxFault(line, `this nests deeper than the limit of ${MAX_DEPTH} levels`);
    if (kind === 'string' || kind === 'literal') return this.#take().text;
    if (this.#isAt('{')) return this.#block(this.#take(), depth);
    if (this.#isAt('[')) return this.#list(this.#take(), depth);
    throw new SyntaxFault(line, 'a value in quotes is expected here');
  }

  #block(opening: Token, depth: number): Block {
    const items = this.#items(depth);
    this.#close(opening, '}', this.#isJson ? 'a key in quotes, a comma or a }' : 'a key or a }');
    return { items };
  }

  #list(opening: Token, depth: number): Value[] {
    const values: Value[] = [];
    while (!this.#isAt(']') && this.#token.kind !== 'end') {
      if (this.#skip(',')) continue;
      values.push(this.#value(depth + 1));
      if (!this.#isAt(',')) break;
    }
    this.#close(opening, ']', 'a comma or a ]');
    return values;
  }
}

/** Takes HCL or JSON, and throws a `SyntaxFault`. */
export function parseItems(text: string): Item[] {
  if (text.length > MAX_LENGTH)
    throw new SyntaxFault(1, `the rules pass the limit of ${MAX_LENGTH} characters. Split the policy`);
  return new Parser(text).document();
}
