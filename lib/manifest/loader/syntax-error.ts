import { StewardError } from '../../core/errors.ts';

export const MAX_NESTING = 64;

type Position = { line: number; col: number };

/** Messages give a position and never quote the file, which may hold a secret. */
export function syntaxError(file: string, at: Position | undefined, message: string): StewardError {
  return new StewardError('invalid-manifest', `${file}${at ? `:${at.line}:${at.col}` : ''}: ${message}`);
}

export const tooDeep = (file: string, at?: Position): StewardError =>
  syntaxError(file, at, `nests deeper than the limit of ${MAX_NESTING} levels.`);
