/** Text that no server would take. */
export class SyntaxFault extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

export interface Token {
  /** A `literal` is a number, a heredoc, `true`, `false` or JSON's `null`: a value, and never a key. */
  readonly kind: 'word' | 'string' | 'literal' | 'mark' | 'end';
  readonly text: string;
  readonly line: number;
}

const WORD = /[\p{L}_][\p{L}\p{Nd}_.-]*/uy;
const NUMBER = /-?\.?\d[\w.+-]*/y;
const HEREDOC = /<<-?(\w+)\r?\n/y;
const BYTES = /(?:\\x[\da-fA-F]{2}|\\[0-3][0-7]{2}){1,4096}/y;
const ESCAPE = /\\(?:u([\da-fA-F]{4})|U(000[\da-fA-F]{5}|0010[\da-fA-F]{4})|([abfnrtv"\\/]))/y;
const CONTROLS: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

const byteOf = (escape: string): number =>
  escape.startsWith('x') ? Number.parseInt(escape.slice(1), 16) : Number.parseInt(escape, 8);

/** The tokens of HCL 1 or of JSON. It never goes back, so its time is linear. */
export class Scanner {
  readonly #text: string;
  readonly #isJson: boolean;
  #at = 0;
  #line = 1;

  constructor(text: string, isJson: boolean) {
    this.#text = text;
    this.#isJson = isJson;
  }

  next(): Token {
    this.#skipBlanks();
    const line = this.#line;
    const first = this.#text[this.#at];
    if (first === undefined) return { kind: 'end', text: '', line };
    if (first === '"') return { kind: 'string', text: this.#string(), line };
    if ('{}[],=:'.includes(first)) return { kind: 'mark', text: this.#advanceTo(this.#at + 1), line };
    const [word] = this.#match(WORD) ?? [];
    if (word === 'null' && this.#isJson) return { kind: 'literal', text: '', line };
    if (word) return { kind: word === 'true' || word === 'false' ? 'literal' : 'word', text: word, line };
    const literal = this.#match(NUMBER)?.[0] ?? this.#heredoc();
    if (literal !== undefined) return { kind: 'literal', text: literal, line };
    throw new SyntaxFault(line, `${JSON.stringify(first)} has no meaning here`);
  }

  #advanceTo(end: number): string {
    const passed = this.#text.slice(this.#at, end);
    for (let at = passed.indexOf('\n'); at >= 0; at = passed.indexOf('\n', at + 1)) this.#line++;
    this.#at = end;
    return passed;
  }

  #match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text) ?? undefined;
    if (match) this.#advanceTo(pattern.lastIndex);
    return match;
  }

  #endOfLine(): number {
    const end = this.#text.indexOf('\n', this.#at);
    return end < 0 ? this.#text.length : end + 1;
  }

  #skipBlanks(): void {
    for (;;) {
      const start = this.#text.slice(this.#at, this.#at + 2);
      if (/^[ \t\r\n]/.test(start)) this.#advanceTo(this.#at + 1);
      else if (this.#isJson) return;
      else if (start.startsWith('#') || start === '//') this.#advanceTo(this.#endOfLine());
      else if (start === '/*') {
        const end = this.#text.indexOf('*/', this.#at + 2);
        if (end < 0) throw new SyntaxFault(this.#line, 'this /* is never closed');
        this.#advanceTo(end + 2);
      } else return;
    }
  }

  #heredoc(): string | undefined {
    const line = this.#line;
    const [, tag] = this.#match(HEREDOC) ?? [];
    if (tag === undefined) return undefined;
    let text = '';
    while (this.#at < this.#text.length) {
      const next = this.#advanceTo(this.#endOfLine());
      if (next.trim() === tag) return text;
      text += next;
    }
    throw new SyntaxFault(line, 'this heredoc is never closed');
  }

  #string(): string {
    const line = this.#line;
    let text = '';
    this.#at++;
    for (;;) {
      const next = this.#text[this.#at];
      if (next === undefined || next === '\n') throw new SyntaxFault(line, 'a " is never closed');
      if (next === '"') break;
      if (next === '\\') text += this.#escape();
      else if (!this.#isJson && this.#text.startsWith('${', this.#at)) text += this.#interpolation();
      else text += this.#text[this.#at++];
    }
    this.#at++;
    return text;
  }

  #escape(): string {
    const [bytes] = this.#match(BYTES) ?? [];
    if (bytes) return Buffer.from(bytes.split('\\').slice(1).map(byteOf)).toString();
    const [, short, long, letter] = this.#match(ESCAPE) ?? [];
    if (letter && (letter !== '/' || this.#isJson)) return CONTROLS[letter] ?? letter;
    const hex = short ?? long;
    if (hex) return String.fromCodePoint(Number.parseInt(hex, 16));
    throw new SyntaxFault(this.#line, 'a \\ starts no escape. Write \\\\ for a backslash');
  }

  /** The servers keep it as it is written. It may hold quotes and line breaks of its own. */
  #interpolation(): string {
    let depth = 0;
    for (let at = this.#at + 1; at < this.#text.length; at++) {
      if (this.#text[at] === '{') depth++;
      if (this.#text[at] === '}') depth--;
      if (depth === 0) return this.#advanceTo(at + 1);
    }
    throw new SyntaxFault(this.#line, 'this ${ is never closed');
  }
}
