import * as z from 'zod';
import { Sensitive } from '../core/sensitive.ts';
import { hints } from './hints.ts';
import { matching, text } from './text.ts';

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
