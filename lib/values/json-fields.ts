import { parseTree } from 'jsonc-parser';
import { Sensitive } from '../core/sensitive.ts';
import { fieldsOf } from './stored-token.ts';

/**
 * The keys of a JSON object, each with its value as text, or nothing if it is no such object. A value that is not a
 * string stays as it was written, since parsing would round a long number and turn 1.50 into 1.5. A key that is
 * `null` has no value.
 */
export function fieldsAsText(value: Sensitive): Map<string, Sensitive> | undefined {
  if (!fieldsOf(value)) return undefined;
  const json = value.reveal().trim();
  const fields = new Map<string, Sensitive>();
  for (const { children: [key, node] = [] } of parseTree(json)?.children ?? []) {
    if (!key || !node || node.type === 'null') continue;
    const text = node.type === 'string' ? node.value : json.slice(node.offset, node.offset + node.length);
    fields.set(key.value, new Sensitive(text));
  }
  return fields;
}
