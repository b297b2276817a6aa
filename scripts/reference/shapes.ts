// The objects of the manifest's schema, each once, wherever it occurs.

import * as z from 'zod';
import { hints } from '../../lib/values/hints.ts';
import { branchesOf, isNode, type Node } from '../editor-schema.ts';

/** Where an object occurs. */
interface Place {
  /** The `type` of the cluster, and then that of any object inside it that has several. */
  readonly types: readonly string[];
  /** Without the names that users choose. */
  readonly keys: readonly string[];
}

export interface Shape {
  readonly node: Node;
  readonly places: Place[];
}

/** With no allowance for what the loader tidies, and with the hints that the reference shows. */
export const strictSchema = (schema: z.ZodType): Node =>
  z.toJSONSchema(schema, {
    io: 'input',
    override({ zodSchema, jsonSchema }) {
      const { reference, aliases } = hints.get(zodSchema) ?? {};
      Object.assign(jsonSchema, reference && { reference }, aliases && { aliases });
    },
  });

/** Without those that the schema knows only to refuse them with a remedy. */
export const keysOf = ({ properties = {} }: Node): [key: string, value: Node][] =>
  Object.entries(properties).flatMap(([key, value]) => (isNode(value) && !value.not ? [[key, value]] : []));

/** The objects that a value may be, or be a list or a map of. */
export function objectsIn(node: Node): Node[] {
  if (node.properties) return [node];
  return (branchesOf(node) ?? [node.items, node.additionalProperties]).filter(isNode).flatMap(objectsIn);
}

export function variantOf({ properties }: Node): string | undefined {
  const type = properties?.type;
  return isNode(type) && typeof type.const === 'string' ? type.const : undefined;
}

export const identityOf = ({ properties, required }: Node): string => JSON.stringify([properties, required]);

/** By identity, in the order of the schema. A reference is a value, and none of these. */
export function shapesIn(root: Node): Map<string, Shape> {
  const shapes = new Map<string, Shape>();
  function visit(node: Node, { types, keys }: Place): void {
    const variant = variantOf(node);
    const place = { types: variant ? [...types, variant] : types, keys };
    const shape = shapes.get(identityOf(node)) ?? { node, places: [] };
    shapes.set(identityOf(node), shape);
    shape.places.push(place);
    for (const [key, value] of keysOf(node)) {
      if (isReference(value)) continue;
      for (const inner of objectsIn(value)) visit(inner, { ...place, keys: [...keys, key] });
    }
  }
  visit(root, { types: [], keys: [] });
  return shapes;
}

/** Whether it is a reference, or a list or a map of them. */
export const isReference = (node: Node): boolean =>
  [node, node.items, node.additionalProperties].some((one) => isNode(one) && 'reference' in one);
