import { CLAIM_FIELDS, type Claim } from '../kinds/collection.ts';
import { displayName, type Existing } from '../kinds/kind.ts';
import type { Change } from '../reconcile/plan.ts';
import { compare } from './compare.ts';
import type { Inventory } from './inventory.ts';
import { ownedParts } from './ownership/parts.ts';
import { stepOf, type AclStep } from './steps.ts';

/** Deletes an object or, if others write it too, our parts of it. With `keeping`, those parts stay, under `claim`. */
export function planRemoval(
  observed: Inventory,
  current: Existing,
  keeping?: readonly string[],
  claim?: Claim,
): AclStep {
  const { ledger, findDelivery } = observed;
  const { kind, spec } = current;
  const parts = ownedParts(findDelivery, current, keeping);
  const removal = kind.shared?.removing(spec, parts);
  const change: Partial<Change> = {
    action: keeping ? 'update' : 'delete',
    fields: compare(kind, spec, removal),
    // Taking our parts out of a shared object is a write like any other.
    blocked: removal && parts.length > 0 ? kind.refuses?.(spec, removal) : kind.refusesRemoval?.(spec),
  };
  return stepOf(observed, { kind, name: displayName(current), current }, change, async (writer) => {
    await kind.collection.remove(writer, { ...current, spec: removal ?? spec });
    if (current.owner) await ledger.record(writer, current, claim);
  });
}

/** Forgets that an object is ours, or all but the parts that `claim` names, and leaves it as it is. */
export function planDisown(inventory: Inventory, current: Existing, claim?: Claim): AclStep {
  const { kind, owner = inventory.owner, parts } = current;
  const fields = [
    claim
      ? { field: CLAIM_FIELDS.parts, before: parts, after: claim.parts }
      : { field: CLAIM_FIELDS.owner, before: owner },
  ];
  const step = stepOf(
    inventory,
    { kind, name: displayName(current), current },
    { fields },
    async (writer) => {
      await kind.collection.unmark?.(writer, current);
      await inventory.ledger.record(writer, current, claim);
    },
  );
  return { ...step, spec: current.spec, isCosmetic: true, isDisowning: true };
}
