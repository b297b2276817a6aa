// Whether everyone who matches one selector matches another. It may miss that they do, and never claims it wrongly.

import type { Product } from './policies/languages.ts';
import { parseSelector } from './selectors/parse.ts';
import { SelectorError, type Selector } from './selectors/syntax.ts';

/** A selector, with no trace of how it was spelt. */
export interface Condition {
  readonly key: string;
  readonly all?: readonly Condition[];
  readonly any?: readonly Condition[];
  /** A comparison that the server cannot evaluate fails the whole selector. Two of one sort fail together. */
  readonly sort?: string;
}

const withoutPositions = (key: string, value: unknown): unknown => (key === 'at' ? undefined : value);

function conditionFrom(selector: Selector): Condition {
  const key = JSON.stringify(selector, withoutPositions);
  if (selector.type === 'and') return { key, all: selector.operands.map(conditionFrom) };
  if (selector.type === 'or') return { key, any: selector.operands.map(conditionFrom) };
  if (selector.type !== 'comparison' || selector.operator === 'matches') return { key };
  return { key, sort: JSON.stringify([selector.field.path, selector.operator]) };
}

export function conditionOf(text: string, product: Product): Condition {
  try {
    return conditionFrom(parseSelector(text, product));
  } catch (error) {
    if (error instanceof SelectorError) return { key: text };
    throw error;
  }
}

/** The alternatives that the server is sure to come to: the first, and those of its sort that follow it. */
function reachable(alternatives: readonly Condition[]): readonly Condition[] {
  const sort = alternatives[0]?.sort;
  const end = alternatives.findIndex((one, index) => index > 0 && (sort === undefined || one.sort !== sort));
  return end < 0 ? alternatives : alternatives.slice(0, end);
}

export function implies(a: Condition, b: Condition): boolean {
  if (a.key === b.key) return true;
  if (b.all) return b.all.every((part) => implies(a, part));
  if (a.any) return a.any.every((part) => implies(part, b));
  return (
    (a.all ?? []).some((part) => implies(part, b)) || reachable(b.any ?? []).some((part) => implies(a, part))
  );
}
