import { StewardError } from '../core/errors.ts';
import { throwIfFailed } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import { firstFew } from '../core/wording.ts';
import { displayName } from './binding-rules.ts';
import { isOurs, readInFull, readInventory, rulesIn, type AclInventory, type Existing } from './inventory.ts';
import { barrier, block, planDeletion, type AclStep } from './steps.ts';
import { findUses, type Use } from './uses.ts';

const USERS_NAMED = 3;

function stillUsed(uses: readonly Use[]): string | undefined {
  if (uses.length === 0) return undefined;
  const users = uses.map(({ user }) => user);
  return `It is still used by ${firstFew(users, USERS_NAMED)}. End that use, or declare it again.`;
}

/** Reads the cluster again, since a plan may wait long for approval. The result says why an object must now stay. */
async function findLateObstacles(
  { run, cluster }: AclInventory,
  deletions: readonly AclStep[],
): Promise<(object: Existing) => string | undefined> {
  const inventory = await readInventory(run, cluster);
  throwIfFailed((await readInFull(inventory, rulesIn(inventory))).failures);
  const found = await findUses(
    inventory,
    deletions.flatMap(({ current }) => current ?? []),
    deletions,
  );
  const uses = groupBy(found.uses, ({ key }) => key);
  return ({ key, created }) => {
    const now = inventory.objects.get(key);
    if (now && (now.created !== created || !isOurs(inventory, now)))
      return 'Someone else has made or taken it since the plan. Plan again.';
    return stillUsed(uses.get(key) ?? []) ?? found.unverified.get(key);
  };
}

/** Deletes what is ours and undeclared, once all of `steps` have succeeded, and never what is still used (A3). */
export async function planPruning(
  inventory: AclInventory,
  undeclared: readonly Existing[],
  removals: readonly AclStep[],
  steps: readonly AclStep[],
): Promise<AclStep[]> {
  const allWritten = steps[0] ? [barrier(steps[0], steps)] : [];
  for (const removal of removals) removal.needs.push(...allWritten);
  if (undeclared.length === 0) return [...removals];
  const found = await findUses(inventory, undeclared, steps);
  const uses = groupBy(found.uses, ({ key }) => key);
  // An object is deleted before those that it may link to.
  const kinds = [...inventory.sections.map(({ kind }) => kind), inventory.rules].toReversed();
  const planned = new Map<string | undefined, AclStep>();
  let lateObstacles: ReturnType<typeof findLateObstacles> | undefined;
  async function deleteIfStillUnused(object: Existing, deletion: AclStep): Promise<void> {
    lateObstacles ??= findLateObstacles(
      inventory,
      [...planned.values()].filter(({ change }) => !change.blocked),
    );
    const obstacle = (await lateObstacles)(object);
    if (obstacle) throw new StewardError('blocked', obstacle);
    await deletion.write(inventory.run);
  }

  for (const object of kinds.flatMap((kind) => undeclared.filter((one) => one.kind === kind))) {
    const users = (uses.get(object.key) ?? []).map((use) => ({ ...use, step: planned.get(use.userKey) }));
    const staying = users.filter(({ step }) => !step || step.change.blocked);
    const obstacle = stillUsed(staying) ?? found.unverified.get(object.key);
    const deletion = planDeletion(inventory, object, displayName(inventory, object));
    const step = block({ ...deletion, write: () => deleteIfStillUnused(object, deletion) }, obstacle);
    step.needs.push(...allWritten, ...users.flatMap((user) => user.step ?? []));
    planned.set(object.key, step);
  }
  return [...removals, ...planned.values()];
}
