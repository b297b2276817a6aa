import * as z from 'zod';
import { manifestSchema } from '../lib/manifest/schema.ts';

export type Node = z.core.JSONSchema.BaseSchema;

export const isNode = (value: unknown): value is Node =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const branchesOf = (node: Node): Node[] | undefined => node.anyOf ?? node.oneOf;

/** Keeps the description outermost, where an editor looks for it. */
function either({ description, ...node }: Node, ...others: Node[]): Node {
  return { ...(description && { description }), anyOf: [...(node.anyOf ?? [node]), ...others] };
}

/**
 * Lets through what the loader tidies before the schema sees it, apart from other spellings of keys and words.
 *
 * An editor sees one file, which may be a base that others extend. So it can call a key missing only inside a list,
 * which no other file adds to.
 */
function loosened(node: Node, isInList: boolean): Node {
  const { anyOf, oneOf, required, properties, additionalProperties: values, items, ...rest } = node;
  // `null` removes what a base gives. A `type` tells the kinds of an object apart, so it stays.
  const removable = (value: unknown): Node | boolean => {
    if (!isNode(value)) return Boolean(value);
    return value.const ? value : either(loosened(value, isInList), { type: 'null' });
  };

  const branches = anyOf ?? oneOf;
  if (branches) return { ...rest, anyOf: branches.map((branch) => loosened(branch, isInList)) };
  if (isNode(items)) {
    const item = loosened(items, true);
    return either({ ...rest, items: item }, item);
  }
  if (node.type === 'string' && !node.enum && !node.const)
    return either(node, { type: 'number' }, { type: 'boolean' });
  if (node.type !== 'object') return node;
  const keys = Object.entries(properties ?? {}).map(([key, value]) => [key, removable(value)] as const);
  return {
    ...rest,
    ...(properties && { properties: Object.fromEntries(keys) }),
    ...(isInList && required && { required }),
    additionalProperties: removable(values ?? true),
  };
}

/** A JSON Schema of the manifest as people write it. Draft 7 is the one that every editor knows. */
export function editorSchema(): Node {
  const schema = z.toJSONSchema(manifestSchema, { io: 'input', target: 'draft-7' });
  return { ...loosened(schema, false), title: 'Steward manifest', patternProperties: { '^x-': {} } };
}
