import { closest, distance } from 'fastest-levenshtein';
import { firstFew } from '../core/wording.ts';

const MAX_LISTED = 30;

/** What is left of a key once case, `_` and `-` are set aside. */
export const fold = (key: string): string => key.toLowerCase().replaceAll(/[_-]/g, '');

/** `externalSni`, from `ExternalSNI` or `external_sni`. */
export function camelCase(key: string): string {
  const words = /^\w+$/.test(key) && key.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z\d]+/g);
  if (!words) return key;
  const [first = '', ...others] = words.map((word) => word.toLowerCase());
  return first + others.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
}

/** The one of `known` that `name` may be a misspelling of. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const folded = known.map(fold);
  const written = fold(name.slice(0, 200));
  const match = closest(written, folded);
  return distance(written, match) <= Math.max(2, written.length / 3)
    ? known[folded.indexOf(match)]
    : undefined;
}

/** A remedy for a name that is not among `known`. */
export function suggest(name: string, known: readonly string[]): string {
  if (known.length === 0) return 'There is none to choose from.';
  const meant = nearest(name, known);
  if (meant) return `Did you mean "${meant}"?`;
  return `Choose from: ${firstFew(known, MAX_LISTED)}.`;
}
