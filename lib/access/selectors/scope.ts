import { isKeyed, isList, Struct, type Datum } from './identity.ts';
import type { Loop } from './syntax.ts';

/** The names that a part of a selector can read: a login's fields, and the variables of the loops around it. */

export const POSITION = /^(?:0|[1-9]\d{0,8})$/;

export const isMap = (datum: Datum | undefined): datum is ReadonlyMap<string, Datum> =>
  isKeyed(datum) && !(datum instanceof Struct);

/** Nothing, for what cannot be looped over. */
export function entriesOf(datum: Datum): Iterable<[key: string | number, item: Datum]> | undefined {
  return isList(datum) || isMap(datum) ? datum.entries() : undefined;
}

/** The scope of one turn of a loop. */
export function scopeOfTurn(outer: Struct, { names }: Loop, key: string | number, item: Datum): Struct {
  const values = names.length === 1 && typeof key === 'number' ? [item] : [key, item];
  const scope = new Struct(outer);
  for (const [index, name] of names.entries()) if (name !== '_') scope.set(name, values[index] ?? item);
  return scope;
}
