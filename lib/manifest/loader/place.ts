import { relative } from 'node:path';
import type { Mapping } from '../../values/hints.ts';
import type { Path, Source } from './source.ts';

/** A value's place in the schema, and where it was written. */
export interface Place {
  readonly path: Path;
  readonly source: Source;
  readonly written: Path;
}

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const inside = ({ path, source, written }: Place, key: PropertyKey, writtenKey = key): Place => ({
  path: [...path, key],
  source,
  written: [...written, writtenKey],
});

/** A file as a message names it: relative to the working directory, if it is inside that. */
export function shownPath(file: string): string {
  const path = relative('', file);
  return path.startsWith('..') ? file : path;
}
