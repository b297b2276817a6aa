import { isUtf8 } from 'node:buffer';
import { SelectorError } from './syntax.ts';

const LETTERS = new Map(
  Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\\': '\\' }),
);

const PIECE = /[^\\\n]+|\n|\\(?:x[\dA-Fa-f]{2}|[0-3][0-7]{2}|u[\dA-Fa-f]{4}|U[\dA-Fa-f]{8}|[^])?/g;

function bytesOfEscape(escape: string): Buffer | undefined {
  const letter = LETTERS.get(escape);
  if (letter) return Buffer.from(letter);
  if (escape.length < 3) return undefined;
  if (/^\d/.test(escape)) return Buffer.of(Number.parseInt(escape, 8));
  const code = Number.parseInt(escape.slice(1), 16);
  if (escape.startsWith('x')) return Buffer.of(code);
  const isCharacter = code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
  return isCharacter ? Buffer.from(String.fromCodePoint(code)) : undefined;
}

/** The text that a Go string stands for. `quoted` has its quotes or backticks, and starts at `at`. */
export function unquote(quoted: string, at: number): string {
  const body = quoted.slice(1, -1);
  if (quoted.startsWith('`')) return body.replaceAll('\r', '');
  const pieces = [...body.matchAll(PIECE)].map(({ 0: piece, index }) => {
    const fault = (what: string): SelectorError =>
      new SelectorError(at + 1 + index, `${what}. Put the text in \`backticks\`, which take it as it is.`);
    if (piece === '\n') throw fault('double quotes cannot hold a line break');
    if (!piece.startsWith('\\')) return Buffer.from(piece);
    if (piece === '\\') throw fault('a backslash cannot escape a double quote');
    const bytes = bytesOfEscape(piece.slice(1));
    if (!bytes) throw fault(`${piece} is no escape in double quotes`);
    return bytes;
  });
  const bytes = Buffer.concat(pieces);
  if (isUtf8(bytes)) return bytes.toString();
  throw new SelectorError(at, 'these escapes are not UTF-8. Write the characters themselves.');
}
