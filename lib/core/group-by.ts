export type Group<T> = [T, ...T[]];

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, Group<T>> {
  const groups = new Map<string, Group<T>>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** One of the items for each key, which may be any JSON. */
export const distinct = <T>(items: Iterable<T>, keyOf: (item: T) => unknown = (item) => item): T[] =>
  [...groupBy(items, (item) => JSON.stringify(keyOf(item))).values()].map(([first]) => first);
