import { groupBy } from '../../core/group-by.ts';
import { grantOf, type BindingRule } from '../../kinds/binding-rule.ts';
import { oldestFirst } from '../../kinds/collection.ts';
import type { Existing } from '../../kinds/kind.ts';

type Rule = Existing<BindingRule>;
type Likeness = (rule: BindingRule) => string;

/** Ways in which a declared rule may be an edit of one that exists. Nomad cannot change a rule's type. */
const EDITS: readonly Likeness[] = [
  (rule) => grantOf({ ...rule, selector: '' }),
  (rule) => grantOf({ ...rule, bindName: '', bindVars: undefined }),
];

/**
 * Finds the existing rule that each declared rule stands for: its oldest twin, or else one that `isEditable` and that
 * an edit would turn into it. An edit is one write, so that no login falls between a delete and a create.
 */
export function pairRules(
  declared: readonly BindingRule[],
  existing: readonly Rule[],
  isEditable: (rule: Rule) => boolean,
): { pairs: Map<BindingRule, Rule>; unpaired: Rule[] } {
  const unpaired = new Set(existing.toSorted(oldestFirst));
  const pairs = new Map<BindingRule, Rule>();
  function pairBy(likeness: Likeness, isCandidate: (rule: Rule) => boolean): void {
    const alike = groupBy([...unpaired].filter(isCandidate), ({ spec }) => likeness(spec));
    for (const rule of declared.filter((one) => !pairs.has(one))) {
      const oldest = alike.get(likeness(rule))?.shift();
      if (!oldest) continue;
      pairs.set(rule, oldest);
      unpaired.delete(oldest);
    }
  }
  pairBy(grantOf, () => true);
  // Another run may be deleting a spare twin, so it is never edited.
  const grants = new Set(declared.map(grantOf));
  for (const edit of EDITS) pairBy(edit, (rule) => !grants.has(grantOf(rule.spec)) && isEditable(rule));
  return { pairs, unpaired: [...unpaired] };
}
