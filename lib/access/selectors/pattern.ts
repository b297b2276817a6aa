import { RE2JS, RE2JSException } from 're2js';
import { MAX_LENGTH, SelectorError, type Literal } from './syntax.ts';

/** Flags, a group's name, quoted text, an escape, a class, a count, or one character. */
const PIECE =
  /\(\?[imsU-]*\)|\(\?P?<\w+>|\\Q[^]*?(?:\\E|$)|\\[pPx]\{[^}]*\}?|\\[^]|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\[^]|[^\]])*\]?|\{(\d+)(?:,(\d*))?\}|[^]/g;

/** A count after one of these repeats what came before it. */
const STANDS_FOR_NOTHING = /^(?:\(.*\)|\\Q\\E)$/;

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
    if (STANDS_FOR_NOTHING.test(piece)) continue;
    if (piece.startsWith('(')) {
      outerSizes.push(size);
      size = 2;
    } else if (piece === ')') {
      repeated = size;
      size += outerSizes.pop() ?? 0;
    } else if (least === undefined) {
      const length = piece.startsWith('\\Q') ? piece.length : 1;
      size += length;
      repeated = '*+?'.includes(piece) ? repeated + 1 : length;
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
  // Go lets two groups share a name, and re2js does not. Nothing here reads a group.
  const unnamed = literal.text.replaceAll(PIECE, (piece) => (/^\(.*>$/.test(piece) ? '(?:' : piece));
  try {
    return RE2JS.compile(unnamed);
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    const reason = error.message.replace('error parsing regexp: ', '').slice(0, 200);
    throw new SelectorError(literal.at, `this is no regular expression of RE2: ${reason}. Correct it.`);
  }
}
