import * as z from 'zod';
import { listOf } from '../clients/http/reply.ts';
import { isEmpty, withoutEmpty } from '../core/empty.ts';
import { Sensitive } from '../core/sensitive.ts';
import { formatDuration, parseNanoseconds } from '../values/durations.ts';
import type { Reference } from '../values/references.ts';
import { unknownField, unknownKey, type ReadUnknown } from './unknown-settings.ts';

/** One table of fields serves both directions between a server's JSON and the manifest's spelling. */

export interface Naming {
  /** As the server spells it, if that is not the key with a capital. */
  readonly name: string | undefined;
  write?(this: void, value: unknown): unknown;
  /** The fields of a nested struct. */
  readonly inner?: Table;
}

type Field<T> = z.ZodOptional<z.ZodType<T>> & { readonly wire: Naming };

export interface Struct<Spec> {
  readonly read: z.ZodType<Spec>;
  write(this: void, spec: Spec): object;
}

export type Table = readonly (Naming & Readonly<Record<'key' | 'name', string>>)[];
export type TableStruct<Spec> = Struct<Spec> & { readonly table: Table };

export type SpecOf<S extends Struct<object>> = z.output<S['read']>;

/** A type of field. Without `write`, a value is sent as it is. */
export const field =
  <T>(read: z.ZodType<T>, write?: (value: NonNullable<T>) => unknown) =>
  (name?: string): Field<T> =>
    Object.assign(read.optional(), { wire: { name, write } });

const capitalised = (key: string): string => key.charAt(0).toUpperCase() + key.slice(1);

type Fields = Record<string, Field<unknown>>;
export type StructOf<F extends Fields> = TableStruct<Partial<z.output<z.ZodObject<z.util.Writeable<F>>>>>;

/**
 * Names are read in any case, as Go reads them. What is empty is left out both ways: an older Consul refuses a field
 * that it does not know even when it is empty. Unknown fields are read only with `readUnknown`.
 */
export function struct<F extends Fields>(fields: F, readUnknown?: ReadUnknown): StructOf<F> {
  const table = Object.entries(fields).map(([key, { wire }]) => ({
    ...wire,
    key,
    name: wire.name ?? capitalised(key),
  }));
  const keys = new Map(table.map(({ key, name }) => [name.toLowerCase(), key]));
  const rename = (reply: Record<string, unknown>): Record<string, unknown> =>
    Object.fromEntries(
      Object.entries(reply).map(([name, value]) => {
        const key = keys.get(name.toLowerCase());
        return key ? [key, value] : [name, readUnknown?.(name, value)];
      }),
    );
  const shape = z.object(fields);
  return {
    table,
    read: z
      .record(z.string(), z.unknown())
      .transform((reply): unknown => withoutEmpty(rename(reply)))
      .pipe(readUnknown ? shape.catchall(z.unknown()) : shape)
      .transform(withoutEmpty),
    write(spec) {
      const given = new Map(Object.entries(spec));
      const entries = table.map(({ key, name, write }) => {
        const value = given.get(key);
        return [name, write && !isEmpty(value) ? write(value) : value];
      });
      return withoutEmpty(Object.fromEntries(entries));
    },
  };
}

/** A struct that a write replaces whole, so that a plan must show the unknown fields which would be dropped. */
export const wholeStruct = <F extends Fields>(fields: F): StructOf<F> => struct(fields, unknownField);
/** The same, for a map that the server stores as it was sent. */
export const wholeMap = <F extends Fields>(fields: F): StructOf<F> => struct(fields, unknownKey);

// Consul returns a method's Config as it was sent, and takes one value for a list and text for a number.
export const anyTexts = z.preprocess((value) => [value].flat(), z.array(z.string()));
const anyBoolean = z.union([z.boolean(), z.stringbool()]);
const ifOn = (isOn: boolean): true | undefined => isOn || undefined;

/** In one spelling, so that equal durations compare equal. Zero is what both servers call unset. */
export function showDuration(ns: number): string | undefined {
  if (ns === 0) return undefined;
  return ns % 1e6 === 0 ? formatDuration(ns / 1e6) : `${ns}ns`;
}

/** Go writes one as text, or as a count of nanoseconds. */
export const anyDuration = z.coerce
  .string()
  .transform((reply) => parseNanoseconds(/\d$/.test(reply) ? `${reply}ns` : reply))
  .pipe(z.number())
  .transform(showDuration);

export const text = field(z.coerce.string());
export const texts = field(anyTexts);
export const number = field(z.coerce.number());
export const boolean = field(anyBoolean);
/** A switch that is off unless it is sent, so that off is left out. */
export const flag = field<boolean | undefined>(anyBoolean.transform(ifOn), ifOn);
export const strings = field(z.record(z.string(), z.string()));
export const duration = field(anyDuration);
export const reference = field<Reference>(z.coerce.string());
export const references = field<Reference[]>(anyTexts);
export const secret = field<Reference>(z.coerce.string().transform((value) => new Sensitive(value)));

export const nested = <Spec>({ read, write, table }: TableStruct<Spec>, name?: string): Field<Spec> =>
  Object.assign(read.optional(), { wire: { name, write, inner: table } });

export const nestedList = <Spec>({ read, write }: Struct<Spec>): Field<Spec[]> =>
  field(listOf(read), (specs) => specs.map(write))();
