import { StewardError } from '../core/errors.ts';
import { throwIfFailed } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import { firstFew } from '../core/wording.ts';
import type { Existing } from '../kinds/kind.ts';
import type { Reader, Run } from '../run/run.ts';
import type { Observed } from './desired.ts';
import { prunableIn, readInFull, readInventory, rulesIn } from './inventory.ts';
import { planPartRemovals, planRemoval } from './removal.ts';
import { barrier, block, isBlocked, type AclStep } from './steps.ts';
import { readUses, usesByObjects, type Use } from './uses.ts';

const USERS_NAMED = 3;

/** Why an object with these uses must stay, if it must. */
export function whyKept(uses: readonly Use[]): string | undefined {
  const users = uses.flatMap(({ user }) => user ?? []);
  if (users.length === 0) return uses[0]?.doubt;
  return `It is still used by ${firstFew(users, USERS_NAMED)}. End that use, or declare it again.`;
}

/** Whether someone has made the object anew, or taken it, since it was planned for deletion. */
export const wasTaken = (planned: Existing, now: Existing = planned): boolean =>
  now.created !== planned.created || now.owner !== planned.owner;

/** Reads the cluster again, since a plan may wait long for approval. The result says why an object must now stay. */
async function findLateObstacles(
  reader: Reader,
  planned: Observed,
  steps: readonly AclStep[],
): Promise<(object: Existing) => string | undefined> {
  const inventory = await readInventory(reader, planned);
  throwIfFailed(await readInFull(reader, inventory, rulesIn(inventory)));
  const deletions = steps.filter((step) => !isBlocked(step));
  const objects = deletions.flatMap(({ current }) => current ?? []);
  const found = [...usesByObjects(inventory, deletions), ...(await readUses(reader, inventory, objects))];
  const uses = groupBy(found, ({ key }) => key);
  return (object) =>
    wasTaken(object, inventory.objects.get(object.key))
      ? 'Someone else has made or taken it since the plan. Plan again.'
      : whyKept(uses.get(object.key) ?? []);
}

/** Removes what is ours and undeclared, once all of `writes` have succeeded, and never what is still used (A3). */
export function planPruning(
  observed: Observed,
  otherUses: readonly Use[],
  writes: readonly AclStep[],
): AclStep[] {
  const uses = groupBy([...usesByObjects(observed, writes), ...otherUses], ({ key }) => key);
  const deletions = new Map<string | undefined, AclStep>();
  const lateObstacles = memoize((run: Run) => findLateObstacles(run, observed, [...deletions.values()]));

  function planDeletion(object: Existing): AclStep {
    const users = (uses.get(object.key) ?? []).map((use) => ({ ...use, step: deletions.get(use.userKey) }));
    const staying = users.filter(({ step }) => !step || isBlocked(step));
    const deletion = planRemoval(observed, object);
    async function write(run: Run): Promise<void> {
      const obstacle = (await lateObstacles(run))(object);
      if (obstacle) throw new StewardError('blocked', obstacle);
      await deletion.write(run);
    }
    return block({ ...deletion, needs: users.flatMap(({ step }) => step ?? []), write }, whyKept(staying));
  }

  // An object is deleted before those that it may link to.
  const kinds = [...observed.sections.map(({ kind }) => kind), observed.rules].toReversed();
  const prunable = prunableIn(observed).toSorted((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
  for (const object of prunable) deletions.set(object.key, planDeletion(object));
  const steps = [...planPartRemovals(observed), ...deletions.values()];
  const allWritten = barrier(writes);
  for (const step of steps) step.needs.push(...allWritten);
  return steps;
}
