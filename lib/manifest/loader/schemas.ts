// What the loader asks of a schema.

import * as z from 'zod';
import { memoize } from '../../core/memoize.ts';
import { hints, type Hint } from '../../values/hints.ts';
import { fold, suggest } from '../../values/spelling.ts';
import { Overlay, topmost } from './overlay.ts';
import { isMapping } from './place.ts';

const BOOLEANS = new Map(
  Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }),
);

export type Schema = z.core.$ZodType;

function innerOf(schema: Schema): Schema | undefined {
  if (schema instanceof z.ZodPipe) return schema.in;
  const isWrapper =
    schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return isWrapper ? schema.unwrap() : undefined;
}

/** A schema without its defaults and transforms, and the hints found on the way in. */
export function unwrap(schema: Schema): { core: Schema; hint: Hint } {
  const inner = innerOf(schema);
  const { core, hint } = inner ? unwrap(inner) : { core: schema, hint: {} };
  return { core, hint: { ...hint, ...hints.get(schema) } };
}

/** An object's keys, by each folded name that they go by. */
export const keysOf = memoize(
  (schema: z.ZodObject): Map<string, [key: string, schema: Schema]> =>
    new Map(
      Object.entries<Schema>(schema.shape).flatMap((field) =>
        [field[0], ...(unwrap(field[1]).hint.aliases ?? [])].map((name) => [fold(name), field] as const),
      ),
    ),
);

export function scalar(schema: Schema, text: string): unknown {
  if (schema instanceof z.ZodBoolean) return BOOLEANS.get(text.toLowerCase()) ?? text;
  if (schema instanceof z.ZodNumber) return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
  const isMeant = (word: unknown): boolean => fold(String(word)) === fold(text);
  if (schema instanceof z.ZodEnum) return schema.options.find(isMeant) ?? text;
  if (schema instanceof z.ZodLiteral) return [...schema.values].find(isMeant) ?? text;
  return text;
}

/** The member of a union that a value is meant for. */
export function memberFor(union: z.ZodUnion, value: unknown): Schema | undefined {
  // A list of one may be written without its brackets. Unlike a map of such items, it has text among its values.
  const top = topmost(value);
  const list = union.options.find((option) => unwrap(option).core instanceof z.ZodArray);
  const isItem = isMapping(top) && Object.values(top).some((one) => typeof one === 'string');
  if (hints.get(union)?.isGathered && isItem) return list;
  return union.options.find((option) => {
    const { core } = unwrap(option);
    if (Array.isArray(value)) return core instanceof z.ZodArray;
    if (!isMapping(value)) return z.safeParse(core, scalar(core, String(value))).success;
    if (!(union instanceof z.ZodDiscriminatedUnion && core instanceof z.ZodObject)) {
      return core instanceof z.ZodObject || core instanceof z.ZodRecord;
    }
    const { discriminator } = union.def;
    const tag: Schema = core.shape[discriminator];
    const mappings = value instanceof Overlay ? value.layers.map(({ mapping }) => mapping) : [value];
    const written = mappings
      .flatMap(Object.entries)
      .findLast(([key]) => fold(key) === fold(discriminator))?.[1];
    return z.safeParse(tag, scalar(unwrap(tag).core, String(written))).success;
  });
}

/** Whether an object has this key, in any of its forms, or the entries of a map do. */
function takesKey(schema: Schema, written: string): boolean {
  const { core } = unwrap(schema);
  if (core instanceof z.ZodRecord) return takesKey(core.valueType, written);
  if (core instanceof z.ZodUnion) return core.options.some((option) => takesKey(option, written));
  return core instanceof z.ZodObject && keysOf(core).has(fold(written));
}

/** A remedy for a key that an object does not have. */
export function suggestKey({ shape }: z.ZodObject, written: string): string {
  const fields = Object.entries<Schema>(shape);
  const home = fields.find(([, field]) => unwrap(field).hint.isHomeOfStrays && takesKey(field, written));
  if (home) return `Move it under \`${home[0]}.NAME\`.`;
  const meant = fields.find(([, field]) =>
    unwrap(field).hint.confusedWith?.some((other) => fold(other) === fold(written)),
  );
  return meant ? `Did you mean "${meant[0]}"?` : suggest(written, Object.keys(shape));
}
