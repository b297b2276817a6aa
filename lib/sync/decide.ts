import { ruleName } from '../kinds/binding-rule.ts';
import { keyOf, type Existing } from '../kinds/kind.ts';
import { pairRules } from './binding-rules/pairing.ts';
import { twinRemover } from './binding-rules/twins.ts';
import type { Observed } from './desired.ts';
import { handOverExclusive } from './exclusive.ts';
import { isIntruder, rulesByMethod, rulesIn } from './inventory.ts';
import { Order } from './order.ts';
import { isNewlyAdopted } from './ownership/adoption.ts';
import { otherOwnerOf } from './ownership/owners.ts';
import { planRemoval } from './removal.ts';
import { block, type AclStep } from './steps.ts';
import { refuseTakeover, takeoverGuard } from './takeover.ts';
import { undoOf } from './undo.ts';
import { planWrite } from './write.ts';

/** The steps that make each declared list of binding rules its method's whole list. */
function planRules(observed: Observed, order: Order, refused: ReadonlySet<string>): AclStep[] {
  const { objects, now } = observed;
  const byMethod = rulesByMethod(observed);
  const deduplicate = twinRemover(observed, rulesIn(observed));
  return [...observed.declared.values()].flatMap(({ key, rules }) => {
    const existing = byMethod.get(key) ?? [];
    const isUnread = existing.some((rule) => observed.unread.has(rule.key));
    if (!rules || isUnread || refused.has(key) || otherOwnerOf(observed, objects.get(key))) return [];
    const { pairs, unpaired } = pairRules(rules, existing, (rule) => !order.leadsToChange(rule));
    // Whoever logged in by a rule from before the adoption now does by a new one, which a rollback must then leave.
    const isOlder = (rule: Existing): boolean =>
      isNewlyAdopted(rule, now) || (!rule.owner && !isIntruder(observed, rule));
    const older = unpaired.find(isOlder);
    const writes = rules.flatMap((rule) => {
      const current = pairs.get(rule);
      // Consul takes a method's name in any case, and keeps it as it was given.
      const spec = { ...rule, authMethod: current?.spec.authMethod ?? rule.authMethod };
      const adoptedAt = older && !current ? (older.adoptedAt ?? now) : undefined;
      return (
        planWrite(
          observed,
          { kind: observed.rules, name: ruleName(spec), current, spec, adoptedAt },
          deduplicate,
        ) ?? []
      );
    });
    return [...unpaired.map((rule) => planRemoval(observed, rule)), ...writes];
  });
}

interface Draft {
  readonly steps: AclStep[];
  /** Gives each step what it waits for. The order depends on which steps widen access, so those are marked first. */
  arrange(this: void): AclStep[];
}

/** The steps that make all that is declared so, and then those of `planRemovals`. `check` may block a step. */
export function planWrites(
  observed: Observed,
  check = (step: AclStep): AclStep => step,
  planRemovals = (_writes: readonly AclStep[]): AclStep[] => [],
): Draft {
  const named = new Map<string, AclStep>();
  const refused = new Set<string>();
  const rules = rulesByMethod(observed);
  const guard = takeoverGuard(observed);
  for (const desired of observed.desired) {
    const key = keyOf(desired.kind, desired.name);
    const step = planWrite(observed, desired);
    const refusal = step && refuseTakeover(observed, desired, rules.get(key) ?? []);
    if (refusal) refused.add(key);
    if (step) named.set(key, block(check(guard(step, desired)), refusal));
  }
  for (const { kind } of observed.sections) handOverExclusive(observed, kind, named);
  const order = new Order(observed, named);
  // The plan has an unread object as a failure. Its step only holds back what depends on it.
  const shown = [...named].flatMap(([key, step]) => (observed.unread.has(key) ? [] : step));
  const writes = [...shown, ...planRules(observed, order, refused).map(check)];
  const removals = planRemovals(writes);
  const steps = [...writes, ...removals];
  function arrange(): AclStep[] {
    order.arrange(writes, removals);
    for (const step of steps) step.undo = undoOf(observed, step);
    return steps;
  }
  return { steps, arrange };
}
