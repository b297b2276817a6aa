const STRICT = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** The text whose UTF-8 is exactly these bytes, if there is one. */
export function decodeUtf8(bytes: Uint8Array): string | undefined {
  try {
    return STRICT.decode(bytes);
  } catch {
    return undefined;
  }
}

/** Text with half of a surrogate pair has no UTF-8, and whatever sends or stores it puts U+FFFD in that place. */
export const hasHalfCharacter = (text: string): boolean => /\p{Surrogate}/u.test(text);

export const HALF_CHARACTER = 'holds half of a Unicode character. Correct its \\u escapes.';

/** Node reads a variable's bytes leniently, so U+FFFD is all that shows of one that was not UTF-8. */
export const wasGarbled = (variable: string): boolean => variable.includes('\uFFFD');
