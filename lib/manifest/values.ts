import * as z from 'zod';
import { Sensitive } from '../sensitive.ts';
import { parseDuration, parseSize } from './units.ts';

export type Mapping = Record<string, unknown>;

/** What the loader must know about a schema beyond its shape. */
export interface Hint {
  /** Other tools' names for this key. */
  readonly aliases?: readonly string[];
  /** The value may be a reference; a `secret` one is never copied into the manifest. */
  readonly reference?: 'plain' | 'secret';
  /** The key names a file whose keys are merged under those beside it, after this has adapted them. */
  readonly include?: (content: Mapping, warn: (message: string) => void) => Mapping;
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
): z.ZodOptional<z.ZodString> {
  return z.string().optional().register(hints, { include });
}

/** Reports a fault from inside a refinement or a transform. */
export function refuse(context: z.RefinementCtx, message: string, ...path: PropertyKey[]): never {
  context.addIssue({ code: 'custom', message, path });
  return z.NEVER;
}

export const text = z.string().min(1, 'is empty. Give it a value or leave it out.');

export const matching = (pattern: RegExp, rule: string): z.ZodString =>
  z.string().regex(pattern, `must be ${rule}.`);

/** In milliseconds. */
export const signedDuration = z
  .string()
  .transform(
    (written, context) =>
      parseDuration(written) ??
      refuse(
        context,
        'is not a duration. Write a number and a unit (s, m, h or d), as in 90s, 1h30m or 30d.',
      ),
  );

/** In milliseconds. */
export const duration = signedDuration.refine((ms) => ms >= 0, 'must not be negative.');

/** In bytes. */
export const size = z
  .string()
  .transform(
    (written, context) =>
      parseSize(written) ??
      refuse(context, 'is not a size. Write it as 500MB, 10GiB or 1.5T, with a decimal point.'),
  );

export interface SecretSource {
  readonly secret: string;
  readonly field?: string | undefined;
}

export type Reference =
  | string
  | Sensitive
  | SecretSource
  | { readonly file: string }
  | { readonly env: string };

export const inSecretsManager = (value: Reference | undefined): value is SecretSource =>
  typeof value === 'object' && 'secret' in value;

const SOURCES = 'text, { secret: NAME, field: KEY }, { file: PATH } or { env: NAME }';

const source = z
  .strictObject({
    secret: matching(/^[\w/+=.@:!-]+$/, 'the name or ARN of a secret').optional(),
    field: text.optional(),
    file: text.optional(),
    env: text.optional(),
  })
  .refine(
    ({ secret, field, file, env }) => [secret, file, env].filter(Boolean).length === 1 && (secret || !field),
    `must be one of ${SOURCES}.`,
  );

function referenceOf(kind: 'plain' | 'secret'): z.ZodType<Reference, string | z.input<typeof source>> {
  return z
    .union([z.string(), source], {
      error: ({ input }) => (input === undefined ? undefined : `must be ${SOURCES}.`),
    })
    .transform((value): Reference => {
      if (typeof value === 'string') return kind === 'secret' ? new Sensitive(value) : value;
      if (value.secret) return { secret: value.secret, field: value.field };
      return value.file ? { file: value.file } : { env: value.env ?? '' };
    })
    .register(hints, { reference: kind });
}

/** Text that may live elsewhere. The loader copies files and variables in, so they travel with a deployment. */
export const reference = referenceOf('plain');

/** A secret. It is read when it is needed, and a deployment takes it from Secrets Manager alone. */
export const secretReference = referenceOf('secret');
