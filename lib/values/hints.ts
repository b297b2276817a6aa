import * as z from 'zod';

export type Mapping = Record<string, unknown>;

/** What the loader must know about a schema beyond its shape. */
export interface Hint {
  /** Other tools' names for this key. */
  readonly aliases?: readonly string[];
  /**
   * The value may be a reference. A `secret` is never copied into the manifest, and neither is anything of a
   * `plain-or-secret` but text that is written out there.
   */
  readonly reference?: 'plain' | 'secret' | 'plain-or-secret';
  /** Several files may each bring a part, so none may replace another's by accident. */
  readonly isGathered?: boolean;
  /** A file that is copied in keeps its BOM and its line ends. */
  readonly isPayload?: boolean;
  /** The key names a file whose keys are merged under those beside it, after this has adapted them. */
  readonly include?: (
    content: Mapping,
    warn: (message: string) => void,
    beside: readonly string[],
  ) => Mapping;
  /** Whether an unknown key of that file is only warned about. */
  readonly isDropped?: ((key: string) => boolean) | undefined;
}

export const hints = z.registry<Hint>();

/** A key that other tools know by other names. */
export function aka<T extends z.ZodType>(schema: T, ...aliases: string[]): T {
  const named = schema.clone();
  hints.add(named, { aliases });
  return named;
}

/** The `from` key of an object. The loader replaces it, so a parsed manifest never holds one. */
export function from(
  include: NonNullable<Hint['include']> = (content) => content,
  isDropped?: Hint['isDropped'],
): z.ZodOptional<z.ZodString> {
  return z.string().optional().register(hints, { include, isDropped });
}
