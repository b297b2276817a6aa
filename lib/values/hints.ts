import * as z from 'zod';

export type Mapping = Record<string, unknown>;

export type Warn = (message: string) => void;

/** Rewrites a file in another tool's form. `beside` has the keys next to its `from`, and `name` is the object's. */
export type Adapter = (content: Mapping, warn: Warn, beside: readonly string[], name: string) => Mapping;

/** What the loader must know about a schema beyond its shape. */
export interface Hint {
  /** Other tools' names for this key. */
  readonly aliases?: readonly string[];
  /** Keys that mean something like it elsewhere, and that this product does not read. */
  readonly confusedWith?: readonly string[];
  /** A map whose entries' keys people paste beside it. */
  readonly isHomeOfStrays?: boolean;
  /** Rewrites another tool's form of the value into ours, and leaves any other as it is. */
  readonly respell?: (value: unknown) => unknown;
  /**
   * The value may be a reference. A `secret` is never copied into the manifest, and neither is anything of a
   * `plain-or-secret` but text that is written out there.
   */
  readonly reference?: 'plain' | 'secret' | 'plain-or-secret';
  /** Text that is no secret, although its key may hold one. */
  readonly isPlain?: (text: string) => boolean;
  /** Several files may each bring a part, so none may replace another's by accident. */
  readonly isGathered?: boolean;
  /** A file that is copied in keeps its BOM and its line ends. */
  readonly isPayload?: boolean;
  /** The key names a file whose keys are merged under those beside it, after this has adapted them. */
  readonly include?: Adapter;
  /** The key under which the adapter puts this map of that file. */
  readonly includedAs?: string;
  /** Whether an unknown key of that file is only warned about. */
  readonly isDropped?: ((key: string) => boolean) | undefined;
}

export const hints = z.registry<Hint>();

/** A value that only its product understands. Its mappings merge, and a bare number or boolean in it stays one. */
export const anySetting = z.unknown();

/** A copy of a schema, which keeps the hints that it had. */
export function hinted<T extends z.ZodType>(schema: T, hint: Hint): T {
  const copy = schema.clone();
  hints.add(copy, hint);
  return copy;
}

/** A key that other tools know by other names. */
export const aka = <T extends z.ZodType>(schema: T, ...aliases: string[]): T => hinted(schema, { aliases });

/** The `from` key of an object. The loader replaces it, so a parsed manifest never holds one. */
export function from(
  include: Adapter = (content) => content,
  isDropped?: Hint['isDropped'],
): z.ZodOptional<z.ZodString> {
  return z.string().optional().register(hints, { include, isDropped });
}
