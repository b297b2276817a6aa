import { groupBy } from '../../lib/core/group-by.ts';
import { manifestSchema } from '../../lib/manifest/schema.ts';
import { reference } from '../../lib/values/references.ts';
import { branchesOf, isNode, type Node } from '../editor-schema.ts';
import { blocks, capitalised, code, link, table } from './markdown.ts';
import {
  identityOf,
  isReference,
  keysOf,
  objectsIn,
  shapesIn,
  strictSchema,
  variantOf,
  type Shape,
} from './shapes.ts';

const INTRODUCTION = `# The manifest's keys

[Manifest files](manifest-files.md) says how keys, durations and sizes may be spelt, and gives the limits.`;

const REFERENCE = 'Reference';
const REFERENCE_RULE = `Text, or an object that names exactly one place to read it from. A deployment takes a secret reference only from
AWS. [Manifest files](manifest-files.md#references) says what is read when.`;

const HEADER = ['Key', 'Type', 'Default', 'Meaning'];
const WORDS: Partial<Record<string, string>> = { string: 'text', integer: 'number' };
/** An object of up to this many plain keys is shown in its parent's table, or with one key in each of its parents'. */
const FEW_KEYS = 5;
/** From this many, keys that an earlier table has are only named. */
const REPEATED_KEYS = 4;

type Row = readonly [key: string, type: string, initial: string, meaning: string];

/** Says as much of its places as they have in common: "Consul `authMethods` of type `jwt`", or "`rotation`". */
function headingOf({ places }: Shape): string {
  const agreed = (values: (string | undefined)[]): string | undefined =>
    new Set(values).size === 1 ? values[0] : undefined;
  const product = agreed(places.map(({ types }) => types[0]));
  const variant = agreed(places.map(({ types }) => types[1]));
  const [shortest] = places.map(({ keys }) => keys.at(-1) ?? '').toSorted((a, b) => a.length - b.length);
  if (!shortest) return 'Top level';
  const path = agreed(places.map(({ keys }) => keys.slice(1).join('.'))) ?? shortest;
  const words = [
    product && capitalised(product),
    path ? code(path) : 'cluster',
    variant && `of type ${code(variant)}`,
  ];
  return words.filter(Boolean).join(' ');
}

function defaultOf({ default: value }: Node): string {
  const isPlain = typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  return isPlain && value !== '' ? code(String(value)) : '';
}

function meaningOf({ description = '', aliases }: Node): string {
  return Array.isArray(aliases)
    ? `${description} Also spelt ${aliases.map(code).join(' or ')}.`
    : description;
}

class KeyTables {
  readonly #shapes: ReadonlyMap<string, Shape>;
  /** The heading under which each row was first shown. */
  readonly #shownIn = new Map<string, string>();

  constructor(root: Node) {
    this.#shapes = shapesIn(root);
  }

  sections(): string[] {
    return [...this.#shapes.values()].flatMap((shape) => (this.#isInline(shape) ? [] : this.#section(shape)));
  }

  rowsOf(object: Node, prefix = ''): Row[] {
    return keysOf(object).flatMap(([key, value]): Row[] => {
      const initial = object.required?.includes(key) ? 'required' : defaultOf(value);
      const inline = objectsIn(value).filter((inner) => this.#isInline(this.#shapeOf(inner)));
      return [
        [code(prefix + key), this.#typeOf(value), initial, meaningOf(value)],
        ...inline.flatMap((inner) => this.rowsOf(inner, `${prefix}${key}${value.items ? '[]' : ''}.`)),
      ];
    });
  }

  #shapeOf(object: Node): Shape | undefined {
    return this.#shapes.get(identityOf(object));
  }

  #isInline(shape: Shape | undefined): boolean {
    if (!shape) return false;
    const keys = keysOf(shape.node);
    const isPlain = keys.every(([, value]) => isReference(value) || objectsIn(value).length === 0);
    const parents = [...this.#shapes.values()]
      .flatMap(({ node }) => keysOf(node).map(([, value]) => value))
      .filter((value) => objectsIn(value).some((one) => this.#shapeOf(one) === shape));
    // The members of a map, such as policies, are what a reader looks up.
    const isPart = parents.every(({ properties, items }) => properties ?? items);
    return isPart && isPlain && keys.length <= (parents.length === 1 ? FEW_KEYS : 1);
  }

  #typeOf(node: Node): string {
    if (node.reference)
      return link(REFERENCE, node.reference === 'secret' ? 'secret reference' : 'reference');
    if (node.title) return node.title;
    const branches = branchesOf(node);
    if (branches) return branches.map((branch) => this.#typeOf(branch)).join(' or ');
    const words = node.enum ?? (node.const ? [node.const] : undefined);
    if (words) return words.map((word) => code(String(word))).join(', ');
    if (isNode(node.items)) return `list of ${this.#typeOf(node.items)}`;
    if (isNode(node.additionalProperties) && !node.properties)
      return `map of ${this.#typeOf(node.additionalProperties)}`;
    const shape = node.properties && this.#shapeOf(node);
    if (shape && !this.#isInline(shape)) return link(headingOf(shape), variantOf(node) ?? 'object');
    return WORDS[String(node.type)] ?? String(node.type);
  }

  #section(shape: Shape): string {
    const heading = headingOf(shape);
    const rows = this.rowsOf(shape.node);
    const byEarlier = groupBy(rows, (row) => this.#shownIn.get(row.join()) ?? '');
    const repeated = [...byEarlier].filter(([earlier, same]) => earlier && same.length >= REPEATED_KEYS);
    const own = rows.filter((row) => !repeated.some(([, same]) => same.includes(row)));
    for (const row of own) this.#shownIn.set(row.join(), heading);
    const level = shape.places.some(({ keys }) => keys.length > 1) ? '###' : '##';
    return blocks(
      `${level} ${heading}`,
      ...repeated.map(
        ([earlier, same]) => `It has these keys of ${link(earlier)}: ${same.map(([key]) => key).join(', ')}.`,
      ),
      table(HEADER, own),
    );
  }
}

export function manifestPage(): string {
  const tables = new KeyTables(strictSchema(manifestSchema));
  const sources = objectsIn(strictSchema(reference)).flatMap((source) => tables.rowsOf(source));
  return blocks(
    INTRODUCTION,
    ...tables.sections(),
    `## ${REFERENCE}`,
    REFERENCE_RULE,
    table(HEADER, sources),
  );
}
