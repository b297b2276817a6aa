import type { Kind } from '../kinds/kind.ts';
import { sectionsOf } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Change } from '../reconcile/plan.ts';
import { withReferencesAsText } from '../values/references.ts';
import { displayName, planRules } from './binding-rules.ts';
import { declaredIn } from './declared.ts';
import { handOverExclusive } from './exclusive.ts';
import { keyOf, rulesByMethod, type AclInventory } from './inventory.ts';
import { Order } from './order.ts';
import { undeclaredIn } from './plan.ts';
import { planDeletion, type AclStep } from './steps.ts';
import { planWrite } from './write.ts';

/** Steward keeps a cluster as its manifest says, so an earlier manifest can stand for the cluster. */
function fillFrom(inventory: AclInventory, base: Cluster): void {
  const { objects, owner, rules: ruleKind } = inventory;
  function add(kind: Kind, name: string, declaration: object): void {
    const [key, spec] = [keyOf(inventory, kind, name), withReferencesAsText(declaration)];
    objects.set(key, {
      id: name,
      name,
      created: objects.size,
      revision: 0,
      owner,
      spec,
      kind,
      key,
      parts: kind.shared?.partsOf(spec),
    });
  }
  for (const { kind, name, declaration, rules = [] } of declaredIn({
    ...inventory,
    sections: sectionsOf(base),
  }).values()) {
    add(kind, name, declaration);
    for (const rule of rules) add(ruleKind, String(objects.size), rule);
  }
}

/** What a plan would show on a cluster that `base` was applied to, and what only pruning would add to that. */
export function diffAcl(
  inventory: AclInventory,
  base: Cluster | undefined,
  prune: boolean,
): { changes: Change[]; unpruned: Change[] } {
  if (base) fillFrom(inventory, base);
  const declared = declaredIn(inventory);
  const named = new Map<string, AclStep>();
  const removals: Change[] = [];
  for (const one of declared.values()) {
    const current = inventory.objects.get(one.key);
    const { step, removal } = planWrite(
      inventory,
      { ...one, current },
      { spec: withReferencesAsText(one.declaration), secrets: '' },
    );
    if (step) named.set(one.key, step);
    if (removal) removals.push(removal.change);
  }
  for (const { kind } of inventory.sections) handOverExclusive(inventory, kind, named);

  const order = new Order(inventory, named);
  const existing = rulesByMethod(inventory);
  const ruleSteps = [...declared.values()].flatMap(({ key, rules }) =>
    rules
      ? planRules(inventory, rules, existing.get(key) ?? [], {
          isEditable: (rule) => !order.leadsToChange(rule),
        })
      : [],
  );
  const writes = [...named.values(), ...ruleSteps].map(({ change }) => change);
  const deletions = undeclaredIn(inventory, declared).map(
    (object) => planDeletion(inventory, object, displayName(inventory, object)).change,
  );
  return prune
    ? { changes: [...writes, ...removals, ...deletions], unpruned: [] }
    : { changes: writes, unpruned: [...removals, ...deletions] };
}
