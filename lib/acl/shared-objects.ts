import type { Kind } from '../kinds/kind.ts';
import type { AclInventory, Existing } from './inventory.ts';

/** A4: of an object that others write too, Steward owns the parts that its record names, and removes no other. */

/** A part that is gone, or that a token is now delivered to, is no longer ours. */
function ownedParts(inventory: AclInventory, current: Existing): string[] {
  const { kind, spec, parts = [] } = current;
  const present = new Set(kind.shared?.partsOf(spec));
  return parts.filter((part) => present.has(part) && !inventory.findDelivery(kind, spec, part));
}

/** What to write of a declared object, and the parts that are ours afterwards. */
export function withParts(
  inventory: AclInventory,
  { shared }: Kind,
  current: Existing | undefined,
  spec: object,
  prune: boolean,
): { spec: object; parts?: string[] } {
  if (!shared) return { spec };
  const declared = new Set(shared.partsOf(spec));
  const undeclared = current ? ownedParts(inventory, current).filter((part) => !declared.has(part)) : [];
  if (prune) return { spec: shared.removing(spec, undeclared), parts: [...declared].toSorted() };
  return { spec, parts: [...declared, ...undeclared].toSorted() };
}

/** The spec that takes our parts out of an object that is no longer declared. Nothing, if it is ours whole. */
export function withoutOurParts(inventory: AclInventory, current: Existing): object | undefined {
  const { shared } = current.kind;
  return shared?.removing(shared.emptied(current.spec), ownedParts(inventory, current));
}
