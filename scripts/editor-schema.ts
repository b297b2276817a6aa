import * as z from 'zod';
import { manifestSchema } from '../lib/manifest/schema.ts';

type Node = z.core.JSONSchema.BaseSchema;

function replace(node: Node, by: Node): void {
  for (const key of Object.keys(node)) delete node[key];
  Object.assign(node, by);
}

/** Lets through what the loader tidies before the schema sees it, apart from other spellings of keys and words. */
function loosen(node: Node): void {
  const { type, items, properties } = node;
  // Another file may hold the keys that are required.
  if (properties && 'from' in properties) delete node.required;
  if (type === 'array' && typeof items === 'object' && !Array.isArray(items))
    replace(node, { anyOf: [{ ...node }, items] });
  else if (type === 'string' && !node.enum && !node.const)
    replace(node, { anyOf: [{ ...node }, { type: 'number' }, { type: 'boolean' }] });
}

/** A JSON Schema of the manifest as people write it. Draft 7 is the one that every editor knows. */
export function editorSchema(): Node {
  const schema = z.toJSONSchema(manifestSchema, { io: 'input', target: 'draft-7' });
  const loosened: Node = JSON.parse(JSON.stringify(schema), (_key, value: Node | null) => {
    if (value && typeof value === 'object') loosen(value);
    return value;
  });
  return { ...loosened, title: 'Steward manifest', patternProperties: { '^x-': {} } };
}
