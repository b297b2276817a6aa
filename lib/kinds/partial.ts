import { isPlainObject } from '../core/empty.ts';
import type { Table } from './wire.ts';

/** For kinds in which a field that is not declared stays as it is. Here an empty value is declared too, and clears. */

const keysOf = (value: unknown): Record<string, unknown> => (isPlainObject(value) ? value : {});

/** What a spec has in the fields that are declared. */
export function onlyDeclared(table: Table, spec: unknown, declared: unknown): object {
  const entries = table.flatMap(({ key, inner }) => {
    const [value, wanted] = [keysOf(spec)[key], keysOf(declared)[key]];
    return wanted === undefined ? [] : [[key, inner ? onlyDeclared(inner, value, wanted) : value]];
  });
  return Object.fromEntries(entries);
}

/** A server's own JSON with the declared fields set, for a write that would reset whatever it left out. */
export function overlay(table: Table, stored: unknown, declared: unknown): object {
  const entries = table.flatMap(({ key, name, write, inner }) => {
    const value = keysOf(declared)[key];
    if (value === undefined) return [];
    if (inner) return [[name, overlay(inner, keysOf(stored)[name], value)]];
    return [[name, write ? write(value) : value]];
  });
  return { ...keysOf(stored), ...Object.fromEntries(entries) };
}
