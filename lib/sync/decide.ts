import { ruleName } from '../kinds/binding-rule.ts';
import { keyOf } from '../kinds/kind.ts';
import { pairRules } from './binding-rules/pairing.ts';
import { twinRemover } from './binding-rules/twins.ts';
import type { Observed } from './desired.ts';
import { handOverExclusive } from './exclusive.ts';
import { rulesByMethod, rulesIn } from './inventory.ts';
import { Order } from './order.ts';
import { otherOwnerOf } from './ownership/owners.ts';
import { planRemoval } from './removal.ts';
import type { AclStep } from './steps.ts';
import { planWrite } from './write.ts';

/** The steps that make each declared list of binding rules its method's whole list. */
function planRules(observed: Observed, order: Order): AclStep[] {
  const byMethod = rulesByMethod(observed);
  const deduplicate = twinRemover(observed, rulesIn(observed));
  return [...observed.declared.values()].flatMap(({ key, rules }) => {
    const existing = byMethod.get(key) ?? [];
    const isUnread = existing.some((rule) => observed.unread.has(rule.key));
    if (!rules || isUnread || otherOwnerOf(observed, observed.objects.get(key))) return [];
    const { pairs, unpaired } = pairRules(rules, existing, (rule) => !order.leadsToChange(rule));
    const writes = rules.flatMap((rule) => {
      const current = pairs.get(rule);
      // Consul takes a method's name in any case, and keeps it as it was given.
      const spec = { ...rule, authMethod: current?.spec.authMethod ?? rule.authMethod };
      return (
        planWrite(observed, { kind: observed.rules, name: ruleName(spec), current, spec }, deduplicate) ?? []
      );
    });
    return [...unpaired.map((rule) => planRemoval(observed, rule)), ...writes];
  });
}

/** The steps that make all that is declared so, each with what it waits for. `check` may block a step. */
export function planWrites(
  observed: Observed,
  check = (step: AclStep): AclStep => step,
): { steps: AclStep[]; warnings: string[] } {
  const named = new Map<string, AclStep>();
  for (const desired of observed.desired) {
    const step = planWrite(observed, desired);
    if (step) named.set(keyOf(desired.kind, desired.name), check(step));
  }
  for (const { kind } of observed.sections) handOverExclusive(observed, kind, named);
  const order = new Order(observed, named);
  // The plan has an unread object as a failure. Its step only holds back what depends on it.
  const shown = [...named].flatMap(([key, step]) => (observed.unread.has(key) ? [] : step));
  const steps = [...shown, ...planRules(observed, order).map(check)];
  order.arrange(steps);
  return { steps, warnings: order.warnings };
}
