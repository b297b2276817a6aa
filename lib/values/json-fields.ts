import { applyEdits, modify, parseTree } from 'jsonc-parser';
import * as z from 'zod';
import { isPlainObject } from '../core/empty.ts';
import { parseJson } from '../core/parse-json.ts';
import { Sensitive } from '../core/sensitive.ts';

/** `z.record` would drop a key named `__proto__`. */
const jsonObject = z.custom<Record<string, unknown>>(isPlainObject);

/** The keys of a secret that holds a JSON object. */
export const fieldsOf = (value: Sensitive): Record<string, unknown> | undefined =>
  parseJson(jsonObject, value.reveal().trim());

/** The object with the inside of each nested value blanked, since `jsonc-parser` recurses and a deep one would overflow it. */
function topLevelOf(json: string): string {
  let flat = '';
  let depth = 0;
  for (const { 0: token, index } of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g)) {
    if (token === '[' || token === '{') {
      depth++;
      if (depth === 2) flat += json.slice(flat.length, index + 1);
    } else if (token === ']' || token === '}') {
      if (depth === 2) flat = flat.padEnd(index);
      depth--;
    }
  }
  return flat + json.slice(flat.length);
}

/**
 * Each key of a JSON object, as often as it is written, with its value as text. A value that is not a string stays as
 * it was written, since parsing would round a long number and turn 1.50 into 1.5. `null` is no value.
 */
export function writtenFields(value: Sensitive): [key: string, text: Sensitive | undefined][] | undefined {
  if (!fieldsOf(value)) return undefined;
  const json = value.reveal().trim();
  return (parseTree(topLevelOf(json))?.children ?? []).map(({ children: [key, node] = [] }) => {
    if (!node || node.type === 'null') return [key?.value, undefined];
    const text = node.type === 'string' ? node.value : json.slice(node.offset, node.offset + node.length);
    return [key?.value, new Sensitive(text)];
  });
}

/** The keys of a JSON object that have a value. Of a repeated key, the last value counts. */
export function fieldsAsText(value: Sensitive): Map<string, Sensitive> | undefined {
  const fields = writtenFields(value);
  return fields && new Map(fields.flatMap(([key, text]) => (text ? [[key, text] as const] : [])));
}

/**
 * A JSON object with these keys set, or with `undefined` removed. It edits the text, since parsing and printing would
 * change the layout of the other keys, and round their long numbers.
 */
export function withFields(value: Sensitive, changes: Readonly<Record<string, unknown>>): Sensitive {
  const json = value.reveal().trim();
  let edited = json;
  for (const [key, change] of Object.entries(changes))
    edited = applyEdits(edited, modify(topLevelOf(edited), [key], change, {}));
  return new Sensitive(value.reveal().replace(json, () => edited));
}
