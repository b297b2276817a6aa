// Many holders of one edited policy differ only in policies that have nothing to do with it, and so gain the same.

import { distinct } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import { gainsBetween, type Gain, type Transition } from './gains.ts';
import type { Rule } from './policies/rule.ts';
import { wayTo, type Source } from './sources.ts';

export type Sides = readonly [before: readonly Source[], after: readonly Source[]];

const holdsTheSame = ([before, after]: Sides): boolean =>
  before.length === after.length &&
  before.every((was, index) => {
    const is = after[index];
    return is && wayTo(was) === wayTo(is) && String(was.datacenters) === String(is.datacenters);
  });

export const isUnchanged = (sides: Sides): boolean =>
  holdsTheSame(sides) && sides[0].every(({ stored }, index) => stored === sides[1][index]?.stored);

/** A rule's type, and the text before its first wildcard. */
const headOf = ({ type, pattern }: Rule): string => `${type} ${pattern[0]}`;
const startsOf = (head: string): string[] =>
  Array.from({ length: head.length }, (_, index) => head.slice(0, index + 1));

/** Two patterns can match one name only if the head of one starts that of the other. */
function overlapTest(rules: readonly Rule[]): (others: readonly Rule[]) => boolean {
  const heads = new Set(rules.map(headOf));
  const starts = new Set([...heads].flatMap(startsOf));
  return memoize((others) =>
    others.map(headOf).some((head) => starts.has(head) || startsOf(head).some((start) => heads.has(start))),
  );
}

/** A task's own paths have one name, whichever they are. */
const identityOf = ({ name, datacenters, stored, rules }: Source): unknown => [
  name,
  datacenters,
  !stored && rules,
];

/** As `gainsBetween`, for any number of holders. */
export function comparer(change: Transition): (sides: Sides) => readonly Gain[] {
  const overlapsWith = memoize(overlapTest);
  const compareOnce = memoize(
    (sides: Sides) => gainsBetween(change, ...sides),
    ([before]) => JSON.stringify(before.map(identityOf)),
  );
  // A cluster may have thousands of tokens with the same grants.
  const compareWhole = memoize(
    (sides: Sides) => gainsBetween(change, ...sides),
    (sides) => JSON.stringify(sides.map((side) => side.map((source) => [identityOf(source), source.links]))),
  );
  return (sides) => {
    if (isUnchanged(sides)) return [];
    const [before, after] = sides;
    if (!holdsTheSame(sides)) return compareWhole(sides);
    const names = new Set(
      before.flatMap(({ name, stored }, index) => (stored === after[index]?.stored ? [] : name)),
    );
    const edited = [...before, ...after].filter(({ name }) => names.has(name));
    const matters = (source: Source): boolean =>
      !source.stored ||
      source.doubts.length > 0 ||
      names.has(source.name) ||
      edited.some((one) => overlapsWith(one.rules)(source.rules));
    const reduced = (sources: readonly Source[]): Source[] => distinct(sources.filter(matters), identityOf);
    return compareOnce([reduced(before), reduced(after)]);
  };
}
