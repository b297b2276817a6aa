/** A binding rule's selector, which is an expression of go-bexpr. Each `at` is an offset in its text. */

/** Consul keeps to go-bexpr 0.1.2, which lacks `any`, `all`, `is nil` and JSON pointers. */
export type Product = 'nomad' | 'consul';

export const MAX_LENGTH = 16_384;
/** The servers' parser takes four times as long for each level, at every login, and Nomad 1.11 gives up at six. */
export const MAX_DEPTH = 5;

/** What is read of a login, as `list.groups`. */
export interface Field {
  readonly at: number;
  readonly path: readonly string[];
}

/** What a field is compared with. It is always text, even where it is spelt like a field. */
export interface Literal {
  readonly at: number;
  readonly text: string;
  /** For a bare word or a JSON pointer: the field that it is spelt like. */
  readonly path?: readonly string[];
  readonly isPointer?: boolean;
}

export type Test =
  | { readonly operator: '==' | 'in' | 'matches'; readonly literal: Literal }
  | { readonly operator: 'is empty' | 'is nil' };

export type Comparison = Test & {
  readonly type: 'comparison';
  readonly field: Field;
  readonly isNegated: boolean;
};

/** `any list.groups as group { ... }`. */
export interface Loop {
  readonly type: 'any' | 'all';
  readonly field: Field;
  /** With one name, it stands for a list's item or a map's key. With two, for the key and the item. */
  readonly names: readonly string[];
  readonly body: Selector;
}

export type Selector =
  | Comparison
  | Loop
  | { readonly type: 'and' | 'or'; readonly operands: readonly Selector[] }
  | { readonly type: 'not'; readonly operand: Selector };

/** A fault in a selector's text. The message has the remedy. */
export class SelectorError extends Error {
  override readonly name = 'SelectorError';
  readonly at: number;

  constructor(at: number, message: string) {
    super(message);
    this.at = at;
  }

  /** `column 26`, counted in characters from 1, with the line if the selector has several. */
  positionIn(selector: string): string {
    const lines = selector.slice(0, this.at).split('\n');
    const column = `column ${Array.from(lines.at(-1) ?? '').length + 1}`;
    return selector.trimEnd().includes('\n') ? `its line ${lines.length}, ${column}` : column;
  }
}

/** A field as a selector would spell it. */
export const fieldName = (path: readonly string[]): string =>
  path
    .map((part, index) => {
      if (!/^[A-Za-z]\w*$/.test(part)) return `[${JSON.stringify(part)}]`;
      return index === 0 ? part : `.${part}`;
    })
    .join('');

/** The parts of a JSON pointer such as `/realm_access/roles`. */
export const pointerParts = (pointer: string): string[] =>
  pointer
    .slice(1)
    .split('/')
    .map((part) => part.replaceAll('~1', '/').replaceAll('~0', '~'));
