import { shortId } from '../core/wording.ts';

/** Both products make their tokens as UUIDs. */
const TOKEN = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi;

/** For a secret or a parameter that awaits its first delivery: it must exist, and cannot be empty. */
export const NIL_TOKEN = '00000000-0000-0000-0000-000000000000';

/** Each part of a text that could be a token. */
export const tokenShapesIn = (text: string): string[] => text.match(TOKEN) ?? [];

export const isTokenShaped = (text: string): boolean =>
  text.length === 36 && tokenShapesIn(text).length === 1;

/** Shortens each such part to its first group, which still tells an id from another. */
export const withoutTokenShapes = (text: string): string =>
  text.replaceAll(TOKEN, (token) => `${shortId(token)}...`);
