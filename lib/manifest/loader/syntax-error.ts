import { StewardError } from '../../core/errors.ts';
import { shownPath } from '../../core/text-file.ts';

export const MAX_NESTING = 64;

type Position = { line: number | undefined; col?: number };

/** Messages give a position and never quote the file, which may hold a secret. */
export function syntaxError(file: string, message: string, at?: Position): StewardError {
  const place = [shownPath(file), at?.line, at?.col].filter(Boolean).join(':');
  return new StewardError('invalid-manifest', `${place}: ${message}`);
}

export const tooDeep = (file: string, at?: Position): StewardError =>
  syntaxError(file, `nests deeper than the limit of ${MAX_NESTING} levels.`, at);
