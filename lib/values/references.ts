import * as z from 'zod';
import { isPlainObject } from '../core/empty.ts';
import { Sensitive } from '../core/sensitive.ts';
import { hints, type Hint } from './hints.ts';
import { parameterName } from './parameter-name.ts';
import { matching, refuse, text } from './text.ts';

/** Puts the value's bytes in base64, for a place that holds only text. */
export interface Encodable {
  readonly encoding?: 'base64';
}

export interface SecretSource extends Encodable {
  readonly secret: string;
  readonly field?: string | undefined;
}

export interface ParameterSource extends Encodable {
  readonly parameter: string;
  readonly field?: string | undefined;
}

/** What a deployed function can read when it runs. */
export type AwsSource = SecretSource | ParameterSource;

export type Reference =
  | string
  | Sensitive
  | AwsSource
  | ({ readonly file: string } & Encodable)
  | ({ readonly env: string } & Encodable);

export const inSecretsManager = (value: Reference | undefined): value is SecretSource =>
  typeof value === 'object' && 'secret' in value;

export const inParameterStore = (value: Reference | undefined): value is ParameterSource =>
  typeof value === 'object' && 'parameter' in value;

export const inAws = (value: Reference | undefined): value is AwsSource =>
  inSecretsManager(value) || inParameterStore(value);

export const titleOf = (source: AwsSource): string =>
  'secret' in source ? `the secret ${source.secret}` : `the parameter ${source.parameter}`;

const SOURCES = 'text, { secret: NAME, field: KEY }, { parameter: NAME }, { file: PATH } or { env: NAME }';

const source = z
  .strictObject({
    secret: matching(/^[\w/+=.@:!-]+$/, 'the name or ARN of a secret')
      .optional()
      .describe(
        'The name or ARN of a secret in Secrets Manager, whose current value is read on each run. An ARN is read in its own region.',
      ),
    parameter: parameterName
      .refine(
        (name) => !name.startsWith('/aws/reference/'),
        'stands for a secret. Give that as { secret: NAME }.',
      )
      .optional()
      .describe(
        "The name of a parameter in this account and region's Parameter Store, whose latest value is read on each run.",
      ),
    field: text
      .optional()
      .describe("One key of that secret's or parameter's JSON, in place of its whole value."),
    file: text.optional().describe('A file, relative to the file that names it.'),
    env: text.optional().describe('An environment variable.'),
    encoding: text
      .optional()
      .describe("`base64` puts the value's bytes in base64. Only for a variable's items and a key's value."),
  })
  .refine(
    ({ secret, parameter, field, file, env }) =>
      [secret, parameter, file, env].filter(Boolean).length === 1 && (secret || parameter || !field),
    `must be one of ${SOURCES}.`,
  );

/** What is wrong with the text that a reference stands for, if anything. It never quotes the text. */
export type Validator = (text: string) => string | undefined;
type ReferenceSchema = z.ZodType<Reference, string | z.input<typeof source>>;

/** Each reference that a schema has parsed. A user's own map with a key named `secret` is not among them. */
const parsed = new WeakMap<object, Omit<FoundReference, 'path'>>();

function locate({
  secret,
  parameter,
  field,
  file,
  env = '',
  encoding,
}: z.output<typeof source>): Exclude<Reference, string> {
  const encoded = encoding ? ({ encoding: 'base64' } as const) : {};
  if (secret) return { secret, field, ...encoded };
  if (parameter) return { parameter, field, ...encoded };
  return file ? { file, ...encoded } : { env, ...encoded };
}

/** Text that is at hand is checked at once, and any other when it is read. */
export function referenceTo(
  kind: NonNullable<Hint['reference']>,
  check: Validator = () => undefined,
  { isPayload = false } = {},
): ReferenceSchema {
  return z
    .union([z.string(), source], {
      error: ({ input }) => (input === undefined ? undefined : `must be ${SOURCES}.`),
    })
    .transform((written, context): Reference => {
      const fault = typeof written === 'string' && check(written);
      if (fault) return refuse(context, fault);
      const encoding = typeof written === 'string' ? undefined : written.encoding;
      if (encoding && kind !== 'plain-or-secret')
        return refuse(context, "is only for a variable's items and a key's value. Remove it.", 'encoding');
      if (encoding && encoding !== 'base64')
        return refuse(context, 'must be base64, or left out.', 'encoding');
      if (typeof written === 'string' && kind !== 'secret') return written;
      const reference = typeof written === 'string' ? new Sensitive(written) : locate(written);
      parsed.set(reference, { reference, check, isSecret: kind !== 'plain', isPayload });
      return reference;
    })
    .register(hints, { reference: kind, isPayload });
}

/** Text that may live elsewhere. The loader copies files and variables in, so they travel with a deployment. */
export const reference = referenceTo('plain');

/** A secret. It is read when it is needed, and a deployment takes it from AWS alone. */
export const secretReference = referenceTo('secret');

/** Text that Steward passes on unread, and that a deployment may carry. */
export const plainPayload = referenceTo('plain', undefined, { isPayload: true });

/** A value that Steward passes on unread. It is a secret unless the manifest spells it out. */
export const payload = referenceTo('plain-or-secret', undefined, { isPayload: true });

export interface FoundReference {
  /** The keys that lead to it, such as `config` and `oidcClientSecret`. */
  readonly path: readonly string[];
  readonly reference: Reference;
  readonly check: Validator;
  /** Its key is one for a secret, and not for plain text that may be kept in one. */
  readonly isSecret: boolean;
  /** It keeps every byte, where a password would lose the line break that ends its file (D2). */
  readonly isPayload: boolean;
}

/** A copy, with `replace` applied to each value at any depth. A list's items have the path of the list. */
export function mapValues(
  object: object,
  replace: (value: unknown, path: readonly string[]) => unknown,
  at: readonly string[] = [],
): object {
  function copy(value: unknown, path: readonly string[]): unknown {
    if (Array.isArray(value)) return value.map((item) => copy(item, path));
    const replaced = replace(value, path);
    return replaced === value && isPlainObject(value) ? mapValues(value, replace, path) : replaced;
  }
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, copy(value, [...at, key])]));
}

/** A copy of a declaration, with `replace` applied to each value that is not plain text yet. */
export const mapReferences = (declaration: object, replace: (found: FoundReference) => unknown): object =>
  mapValues(declaration, (value, path) => {
    const found = value instanceof Object && parsed.get(value);
    return found ? replace({ path, ...found }) : value;
  });

export function referencesIn(declaration: object): FoundReference[] {
  const all: FoundReference[] = [];
  mapReferences(declaration, (found) => all.push(found));
  return all;
}

/** A declaration in which each reference reads as it was written. A secret that was written out stays masked. */
export const withReferencesAsText = (declaration: object): object =>
  mapReferences(declaration, ({ reference: found }) => {
    if (found instanceof Sensitive) return found;
    const keys = Object.entries(found).flatMap(([key, value]) => (value ? `${key}: ${value}` : []));
    return `{ ${keys.join(', ')} }`;
  });
