import { RE2JS, RE2JSException } from 're2js';
import { MAX_LENGTH, SelectorError, type Literal } from './syntax.ts';

/** Quoted text, an escape, a class, a count, or one character. Each closer is optional, so no piece is read twice. */
const PIECE =
  /\\Q[^]*?(?:\\E|$)|\\[pPx]\{[^}]*\}?|\\[^]|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\[^]|[^\]])*\]?|\{(\d+)(?:,(\d*))?\}|[^]/g;

/** RE2 refuses a higher count. */
const MAX_COUNT = 1000;

/** To ignore case in a range, RE2 visits each of its characters, which may be a hundred thousand. */
const WIDE_RANGE = /-(?:\\x\{|[\u0800-\uffff])/g;
const SIZE_OF_FOLDED_RANGE = 200;
const IGNORES_CASE = /\(\?[msU]*i/;

/** How many characters and classes a pattern has once each count is written out, as RE2 does to compile it. */
export function sizeOfPattern(pattern: string): number {
  const outerSizes: number[] = [];
  let size = 0;
  let repeated = 0;
  for (const [piece, least, most] of pattern.matchAll(PIECE)) {
    if (piece === '(') {
      outerSizes.push(size);
      size = 1;
    } else if (piece === ')') {
      repeated = size;
      size += outerSizes.pop() ?? 0;
    } else if (least === undefined) {
      repeated = piece.startsWith('\\Q') ? piece.length : 1;
      size += repeated;
    } else {
      const count = Math.min(MAX_COUNT, Math.max(1, Number(least), Number(most ?? 0)));
      size += repeated * (count - 1);
      repeated *= count;
    }
  }
  const foldedRanges = IGNORES_CASE.test(pattern) ? [...pattern.matchAll(WIDE_RANGE)].length : 0;
  return outerSizes.reduce((sum, outer) => sum + outer, size) + foldedRanges * SIZE_OF_FOLDED_RANGE;
}

export const tooLarge = ({ at }: Literal): SelectorError =>
  new SelectorError(
    at,
    `with each {n} written out, the patterns are past the limit of ${MAX_LENGTH} characters. Simplify them.`,
  );

/** The servers' patterns are RE2's, which match in linear time. JavaScript's own differ, and can take for ever. */
export function compilePattern(literal: Literal): RE2JS {
  if (sizeOfPattern(literal.text) > MAX_LENGTH) throw tooLarge(literal);
  try {
    return RE2JS.compile(literal.text);
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    const reason = error.message.replace('error parsing regexp: ', '').slice(0, 200);
    throw new SelectorError(literal.at, `this is no regular expression of RE2: ${reason}. Correct it.`);
  }
}
