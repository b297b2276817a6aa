import type { Existing } from '../../kinds/kind.ts';
import type { DeliveryFinder } from '../../manifest/delivered-parts.ts';

/**
 * Of an object that others write too, Steward owns the parts that its claim names, and removes no other (A4).
 * A part that is gone, or that a token is now delivered to, is no longer ours.
 */
export function ownedParts(
  findDelivery: DeliveryFinder,
  { kind, spec, parts = [] }: Existing,
  except: readonly string[] = [],
): string[] {
  const present = new Set(kind.shared?.partsOf(spec));
  for (const part of except) present.delete(part);
  return parts.filter((part) => present.has(part) && !findDelivery(kind, spec, part));
}

/** The parts to claim once `spec` is written. One that is no longer declared stays ours until it is pruned. */
export function partsToClaim(
  findDelivery: DeliveryFinder,
  { kind, spec, current }: Pick<Existing, 'kind' | 'spec'> & { current?: Existing | undefined },
): string[] | undefined {
  if (!kind.shared) return undefined;
  const owned = current ? ownedParts(findDelivery, current) : [];
  return [...new Set([...kind.shared.partsOf(spec), ...owned])].toSorted();
}
