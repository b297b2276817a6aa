import type { Kind } from '../kinds/kind.ts';
import type { AclInventory, Existing } from './inventory.ts';

/** A4: of an object that others write too, Steward owns the parts that its record names, and removes no other. */

/** A part that is gone, or that a token is now delivered to, is no longer ours. */
function ownedParts(inventory: AclInventory, current: Existing): string[] {
  const { kind, spec, parts = [] } = current;
  const present = new Set(kind.shared?.partsOf(spec));
  return parts.filter((part) => present.has(part) && !inventory.findDelivery(kind, spec, part));
}

export interface Parts {
  readonly declared: readonly string[];
  /** Ours until they are pruned. */
  readonly undeclared: readonly string[];
}

export function partsOf(
  inventory: AclInventory,
  { shared }: Kind,
  current: Existing | undefined,
  spec: object,
): Parts | undefined {
  if (!shared) return undefined;
  const declared = new Set(shared.partsOf(spec));
  const undeclared = current ? ownedParts(inventory, current).filter((part) => !declared.has(part)) : [];
  return { declared: [...declared].toSorted(), undeclared };
}

/** The spec that takes these parts, or all of ours, out of an object. Nothing, if it is ours whole. */
export function withoutParts(
  inventory: AclInventory,
  current: Existing,
  parts = ownedParts(inventory, current),
): object | undefined {
  return current.kind.shared?.removing(current.spec, parts);
}
