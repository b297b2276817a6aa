import { SEPARATOR, type Pattern } from './policies/rule.ts';

/** The work allowed, in steps. Prefixes take a few for each node, and globs such as `*a*` take twice as many with each. */
const STEPS = { atLeast: 300_000, forEachNode: 60 };

/** A node of a tree of patterns, in which those that start alike share their first nodes. */
interface Node<T> {
  readonly id: number;
  readonly isWildcard: boolean;
  next?: Map<string, Node<T>>;
  wildcard?: Node<T>;
  ending?: T[];
}

function treeOf<T extends { pattern: Pattern }>(items: readonly T[]): { root: Node<T>; size: number } {
  let size = 0;
  const newNode = (isWildcard: boolean): Node<T> => ({ id: size++, isWildcard });
  const root = newNode(false);
  for (const item of items) {
    let node = root;
    for (const [index, piece] of item.pattern.entries()) {
      if (index > 0 && !node.isWildcard) node = node.wildcard ??= newNode(true);
      for (const character of piece) {
        node.next ??= new Map();
        const child = node.next.get(character) ?? newNode(false);
        node.next.set(character, child);
        node = child;
      }
    }
    (node.ending ??= []).push(item);
  }
  return { root, size };
}

/** Where a name's next character leads from these nodes. `undefined` stands for each character that they do not name. */
function advance<T>(nodes: readonly Node<T>[], character: string | undefined): Node<T>[] {
  const reached = new Set<Node<T>>();
  for (const node of nodes) {
    if (node.isWildcard && character !== SEPARATOR) reached.add(node);
    const child = character === undefined ? undefined : node.next?.get(character);
    if (child) reached.add(child);
    if (child?.wildcard) reached.add(child.wildcard);
  }
  return [...reached].toSorted((a, b) => a.id - b.id);
}

/**
 * Each set of these items that some name matches, while it matches no other. There is no end of names, but only so
 * many such sets: they are the states of the automaton that matches all the patterns at once. Nothing, if the patterns
 * overlap in too many ways.
 */
export function overlapsOf<T extends { pattern: Pattern }>(items: readonly T[]): T[][] | undefined {
  const { root, size } = treeOf(items);
  let stepsLeft = STEPS.atLeast + STEPS.forEachNode * size;
  const pending = [root.wildcard ? [root, root.wildcard] : [root]];
  const seen = new Set<string>();
  const overlaps = new Map<string, T[]>();
  for (let nodes = pending.pop(); nodes; nodes = pending.pop()) {
    const endings = nodes.filter(({ ending }) => ending);
    const key = endings.map(({ id }) => id).join();
    if (endings.length > 0 && !overlaps.has(key))
      overlaps.set(
        key,
        endings.flatMap(({ ending = [] }) => ending),
      );

    const characters = new Set(nodes.flatMap(({ next }) => [...(next?.keys() ?? [])]));
    stepsLeft -= nodes.length * (characters.size + 1);
    if (stepsLeft < 0) return undefined;
    for (const character of [...characters, undefined].toReversed()) {
      const reached = advance(nodes, character);
      const state = reached.map(({ id }) => id).join();
      if (reached.length > 0 && !seen.has(state)) pending.push(reached);
      seen.add(state);
    }
  }
  return [...overlaps.values()];
}
