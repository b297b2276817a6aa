import type { Mapping } from '../../values/hints.ts';

export type Path = readonly PropertyKey[];

export const pathKey = (path: Path): string => path.join('\0');

/** Data as someone wrote it, with every scalar still text. */
export interface Source {
  readonly file: string;
  readonly data: unknown;
  /** The same data, with each number and boolean that has no quotes as that. */
  readonly typed?: () => unknown;
  /** It is merged over earlier files, so a `null` in it is meant to remove something. */
  readonly isOverlay?: boolean;
  /** The files that it extends, however indirectly. */
  readonly bases?: ReadonlySet<string>;
  /** The line of the nearest thing to `path` that was written. */
  lineOf(path: Path): number | undefined;
}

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

/** The number or boolean that was written at a place, if one was. */
export function typedAt({ source, written }: Place): number | boolean | undefined {
  const value = written.reduce(
    (parent, key): unknown => (typeof parent === 'object' && parent ? Reflect.get(parent, key) : undefined),
    source.typed?.(),
  );
  return typeof value === 'number' || typeof value === 'boolean' ? value : undefined;
}
