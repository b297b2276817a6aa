import { displayName, type Existing } from '../kinds/kind.ts';
import type { Change } from '../reconcile/plan.ts';
import { compare } from './compare.ts';
import type { Observed } from './desired.ts';
import { ownedParts } from './ownership/parts.ts';
import { stepOf, type AclStep } from './steps.ts';

/** Deletes an object or, if others write it too, our parts of it. With `keeping`, those parts stay, and stay ours. */
export function planRemoval(observed: Observed, current: Existing, keeping?: readonly string[]): AclStep {
  const { owner, ledger, findDelivery } = observed;
  const { kind, spec } = current;
  const parts = ownedParts(findDelivery, current, keeping);
  const removal = kind.shared?.removing(spec, parts);
  const change: Partial<Change> = {
    action: keeping ? 'update' : 'delete',
    fields: compare(kind, spec, removal),
    // Taking our parts out of a shared object is a write like any other.
    blocked: removal && parts.length > 0 ? kind.refuses?.(spec, removal) : undefined,
  };
  return stepOf(observed, { kind, name: displayName(current), current }, change, async (writer) => {
    await kind.collection.remove(writer, { ...current, spec: removal ?? spec });
    if (current.owner) await ledger.record(writer, current, keeping && { owner, parts: keeping });
  });
}

/** The steps that take, out of objects that are still declared, the parts that no longer are. */
export const planPartRemovals = (observed: Observed): AclStep[] =>
  observed.desired.flatMap(({ kind, spec, current, blocked }) => {
    if (blocked || !current) return [];
    const declared = kind.shared?.partsOf(spec).toSorted();
    const undeclared = ownedParts(observed.findDelivery, current, declared);
    return undeclared.length > 0 ? planRemoval(observed, current, declared) : [];
  });
