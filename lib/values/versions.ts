/** Versions, and ranges of them, as Nomad's `version` and `semver` operators read them. */

interface Version {
  /** At least three. */
  readonly segments: readonly number[];
  /** How many of the segments were written. */
  readonly written: number;
  readonly prerelease: readonly string[];
}

const VERSION = /^v?(\d+(?:\.\d+)*)(?:(?:-|(?=[a-z~]))([\da-z~-]+(?:\.[\da-z~-]+)*))?(?:\+[\da-z~.-]+)?$/i;
const TERM = /^(~>|[<>!]=|[<>=])?\s*(.*)$/;

const ORDERS: Readonly<Record<string, (order: number) => boolean>> = {
  '=': (order) => order === 0,
  '!=': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

/** Whether the result of a comparison, which is negative for "less", satisfies an operator. */
export const inOrder = (operator: string, order: number): boolean => ORDERS[operator]?.(order) ?? false;

function parseVersion(text: string): Version | undefined {
  const [, numbers, prerelease] = VERSION.exec(text) ?? [];
  const written = numbers?.split('.').map(Number);
  return (
    written && {
      segments: [...written, 0, 0].slice(0, Math.max(3, written.length)),
      written: written.length,
      prerelease: prerelease?.split('.') ?? [],
    }
  );
}

function compareLists<T>(a: readonly T[], b: readonly T[], compareItems: (a?: T, b?: T) => number): number {
  const longer = a.length > b.length ? a : b;
  return longer.map((_, index) => compareItems(a[index], b[index])).find(Boolean) ?? 0;
}

/** Numbers come before words, and a missing part between the two. */
function rankOf(part: string): number {
  if (/^\d+$/.test(part)) return 0;
  return part === '' ? 1 : 2;
}

function compareParts(a = '', b = ''): number {
  if (a === b || rankOf(a) !== rankOf(b)) return rankOf(a) - rankOf(b);
  if (rankOf(a) === 0) return Number(a) - Number(b);
  return a < b ? -1 : 1;
}

const compareSegments = (a: Version, b: Version): number =>
  compareLists(a.segments, b.segments, (x = 0, y = 0) => x - y);

const isRelease = ({ prerelease }: Version): boolean => prerelease.length === 0;

const compare = (a: Version, b: Version): number =>
  compareSegments(a, b) ||
  Number(isRelease(a)) - Number(isRelease(b)) ||
  compareLists(a.prerelease, b.prerelease, compareParts);

/** Under `version`, a prerelease is in order only with another prerelease of the same version. */
function satisfiesVersion(version: Version, operator: string, bound: Version): boolean {
  const order = compare(version, bound);
  if (operator === '=' || operator === '!=') return inOrder(operator, order);
  if (!isRelease(version) && (isRelease(bound) || compareSegments(version, bound) !== 0)) return false;
  if (operator !== '~>') return inOrder(operator, order);
  const fixed = bound.segments.slice(0, bound.written - 1);
  return (
    order >= 0 &&
    isRelease(version) === isRelease(bound) &&
    fixed.every((segment, index) => segment === version.segments[index])
  );
}

/** A test of whether a version is in a range such as `>= 1.10, < 2`, or nothing if that is no range. */
export function parseRange(
  dialect: 'version' | 'semver',
  range: string,
): ((text: string) => boolean) | undefined {
  const tests: ((version: Version) => boolean)[] = [];
  for (const term of range.split(',')) {
    const [, operator = '=', written = ''] = TERM.exec(term.trim()) ?? [];
    const bound = parseVersion(written);
    if (!bound || (dialect === 'semver' && operator === '~>')) return undefined;
    tests.push((version) =>
      dialect === 'semver'
        ? inOrder(operator, compare(version, bound))
        : satisfiesVersion(version, operator, bound),
    );
  }
  return (text) => {
    const version = parseVersion(text);
    return version !== undefined && tests.every((test) => test(version));
  };
}
