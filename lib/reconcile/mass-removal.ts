import type { Scope } from './plan.ts';

const HANDFUL = 5;

/**
 * Why a run that nobody watches must not remove this much, if it must not. A manifest that is empty or half written
 * looks just like one that gives up most of what it owned.
 */
export function refuseMassRemoval(
  { isUnattended }: Scope,
  cluster: string,
  { removed, kept }: { readonly removed: number; readonly kept: number },
): string | undefined {
  if (!isUnattended || removed <= HANDFUL || removed <= kept) return undefined;
  return `This run would remove ${removed} of the ${removed + kept} things that the manifest owns in ${cluster}. If that is meant, confirm it with \`steward apply --cluster ${cluster}\`, here or with --remote.`;
}
