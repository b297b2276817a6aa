import { closest, distance } from 'fastest-levenshtein';

/** What is left of a key once case, `_` and `-` are set aside. */
export const fold = (key: string): string => key.toLowerCase().replaceAll(/[_-]/g, '');

/** A remedy for a name that is not among `known`. */
export function suggest(name: string, known: readonly string[]): string {
  if (known.length === 0) return 'There is none to choose from.';
  const folded = known.map(fold);
  const written = fold(name.slice(0, 200));
  const nearest = closest(written, folded);
  const suggestion = known[folded.indexOf(nearest)];
  if (distance(written, nearest) <= Math.max(2, written.length / 3)) return `Did you mean "${suggestion}"?`;
  return `The nearest is "${suggestion}", of: ${known.slice(0, 30).join(', ')}.`;
}
