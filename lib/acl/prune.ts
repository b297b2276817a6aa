import { groupBy } from '../core/group-by.ts';
import { displayName } from './binding-rules.ts';
import type { AclInventory, Existing } from './inventory.ts';
import { barrier, block, planDeletion, type AclStep } from './steps.ts';
import { findUses, type Use } from './uses.ts';

const USERS_NAMED = 3;

function stillUsed(uses: readonly Use[]): string | undefined {
  if (uses.length === 0) return undefined;
  const named = uses.slice(0, USERS_NAMED).map(({ user }) => user);
  const more = uses.length > USERS_NAMED ? ` and ${uses.length - USERS_NAMED} more` : '';
  return `It is still used by ${named.join(', ')}${more}. End that use, or declare it again.`;
}

/** Deletes what is ours and undeclared, once all of `steps` have succeeded, and never what is still used (A3). */
export async function planPruning(
  inventory: AclInventory,
  undeclared: readonly Existing[],
  steps: readonly AclStep[],
): Promise<AclStep[]> {
  if (undeclared.length === 0) return [];
  const found = await findUses(inventory, undeclared, steps);
  const uses = groupBy(found.uses, ({ key }) => key);
  const allWritten = steps[0] ? [barrier(steps[0], steps)] : [];
  // Each before what it may refer to.
  const kinds = [...inventory.sections.map(({ kind }) => kind), inventory.rules].toReversed();
  const planned = new Map<string | undefined, AclStep>();
  for (const object of kinds.flatMap((kind) => undeclared.filter((one) => one.kind === kind))) {
    const users = (uses.get(object.key) ?? []).map((use) => ({ ...use, step: planned.get(use.userKey) }));
    const staying = users.filter(({ step }) => !step || step.change.blocked);
    const obstacle = stillUsed(staying) ?? found.doubts.get(object.key);
    const step = block(planDeletion(inventory, object, displayName(inventory, object)), obstacle);
    step.needs.push(...allWritten, ...users.flatMap((user) => user.step ?? []));
    planned.set(object.key, step);
  }
  return [...planned.values()];
}
