import { DAY } from '../../core/clock.ts';
import type { Claim } from '../../kinds/collection.ts';
import type { Existing } from '../../kinds/kind.ts';

/** What was adopted this lately is let go of and not deleted, so that a rollback destroys nothing older than the change (R2). */
export const isNewlyAdopted = ({ adoptedAt }: Partial<Claim>, now: number): boolean =>
  adoptedAt !== undefined && now - adoptedAt < DAY;

export const newlyAdoptedParts = (claim: Partial<Claim>, now: number): readonly string[] =>
  isNewlyAdopted(claim, now) ? (claim.adoptedParts ?? []) : [];

/** The parts of a shared object that are there, and that no claim covers. */
export const unownedParts = ({ kind, spec, parts = [] }: Existing): string[] =>
  kind.shared?.partsOf(spec).filter((part) => !parts.includes(part)) ?? [];

/** What a claim to `parts`, or to the whole object, must remember of having taken over what was there. */
export function adoptionOf(
  current: Existing | undefined,
  parts: readonly string[] | undefined,
  now: number,
): Pick<Claim, 'adoptedAt' | 'adoptedParts'> {
  if (!current) return {};
  if (!parts) {
    if (!current.owner) return { adoptedAt: now };
    return isNewlyAdopted(current, now) ? { adoptedAt: current.adoptedAt } : {};
  }
  const taken = unownedParts(current).filter((part) => parts.includes(part));
  const adoptedParts = [...newlyAdoptedParts(current, now).filter((part) => parts.includes(part)), ...taken];
  return adoptedParts.length > 0
    ? { adoptedAt: taken.length > 0 ? now : current.adoptedAt, adoptedParts }
    : {};
}
