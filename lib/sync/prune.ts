import { StewardError } from '../core/errors.ts';
import { throwIfFailed } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import { firstFew } from '../core/wording.ts';
import type { Claim } from '../kinds/collection.ts';
import { addressOf, grantsAccess, type Existing } from '../kinds/kind.ts';
import { refuseMassRemoval } from '../reconcile/mass-removal.ts';
import type { Change } from '../reconcile/plan.ts';
import type { Reader, Run } from '../run/run.ts';
import type { Observed } from './desired.ts';
import { isDisowned, sparesAdopted, suspectSlip, whyLeft } from './fate.ts';
import { readInFull, readInventory, rulesIn, undeclaredIn, type Inventory } from './inventory.ts';
import { mayBindByClaim } from './links.ts';
import { adoptionOf, isNewlyAdopted, newlyAdoptedParts } from './ownership/adoption.ts';
import { signatureOf } from './ownership/owners.ts';
import { ownedParts } from './ownership/parts.ts';
import { planDisown, planRemoval } from './removal.ts';
import { block, isDue, untouchedBy, type AclStep } from './steps.ts';
import { readUses, usesByObjects, type Use } from './uses.ts';

const USERS_NAMED = 3;

type Hold = Pick<Change, 'blocked' | 'waiting'>;

/** Why an object with these uses must stay, if it must. It waits for those that end by themselves (R1). */
export function whyKept(uses: readonly Use[], remedy = 'declare it again'): Hold {
  const named = (some: readonly Use[]): string =>
    firstFew(
      some.flatMap(({ user }) => user ?? []),
      USERS_NAMED,
    );
  const lasting = uses.filter(({ ends }) => !ends);
  if (named(lasting))
    return { blocked: `It is still used by ${named(lasting)}. End that use, or ${remedy}.` };
  if (lasting.length > 0) return { blocked: lasting[0]?.doubt };
  return uses.length > 0 ? { waiting: `It is still used by ${named(uses)}. A later sync deletes it.` } : {};
}

/** Whether someone has made the object anew, or taken it, since it was planned for deletion. */
export const wasTaken = (planned: Existing, now: Existing = planned): boolean =>
  now.created !== planned.created || now.owner !== planned.owner;

/** Tells why an object must stay once `steps` are made, given the uses that it would then have. */
function holdsAfter(
  inventory: Inventory,
  steps: readonly AclStep[],
): (object: Existing, uses: readonly Use[]) => Hold {
  const rules = [...untouchedBy(steps, inventory), ...steps].filter(({ kind }) => kind === inventory.rules);
  const isStillBound = mayBindByClaim(rules);
  // A rule that takes the name from a claim would go on giving it to new logins, so that the wait would never end.
  return (object, uses) =>
    whyKept(
      uses.filter(({ ends }) => ends !== 'login' || !isStillBound(object.key)),
      `add \`${addressOf(object.kind, object.name)}\` to \`disown\``,
    );
}

/** Reads the cluster again, since a plan may wait long for approval. The result says why an object must now stay. */
async function findLateHolds(
  reader: Reader,
  planned: Observed,
  steps: readonly AclStep[],
): Promise<(object: Existing) => Hold> {
  const inventory = await readInventory(reader, planned);
  throwIfFailed(await readInFull(reader, inventory, rulesIn(inventory)));
  const objects = steps.flatMap(({ current, isRemoval }) => (isRemoval && current) || []);
  const found = [...usesByObjects(inventory, steps), ...(await readUses(reader, inventory, objects))];
  const uses = groupBy(found, ({ key }) => key);
  const holdOf = holdsAfter(inventory, steps);
  return (object) =>
    wasTaken(object, inventory.objects.get(object.key))
      ? { blocked: 'Someone else has made or taken it since the plan. Plan again.' }
      : holdOf(object, uses.get(object.key) ?? []);
}

function unlessLeft(observed: Observed, removal: AclStep, object: Existing): AclStep {
  const left = whyLeft(observed, object, removal.change.action === 'update');
  if (!left) return block({ ...removal, isRemoval: true }, suspectSlip(observed, object));
  const change: Change = {
    ...removal.change,
    fields: object.kind.shared ? removal.change.fields : [],
    blocked: undefined,
    left,
    grantsAccess: grantsAccess(object.kind, object.name) || undefined,
  };
  return { ...removal, spec: object.spec, change };
}

/** The step for those of our parts of an object that are not among `declared`, if there are any. */
function planParts(observed: Observed, object: Existing, declared?: readonly string[]): AclStep | undefined {
  const { findDelivery, now } = observed;
  const leaving = ownedParts(findDelivery, object, declared);
  if (declared && leaving.length === 0) return undefined;
  const spared = sparesAdopted(observed)
    ? newlyAdoptedParts(object, now).filter((part) => leaving.includes(part))
    : [];
  const claimTo = (parts: readonly string[]): Claim => ({
    ...signatureOf(observed),
    parts,
    ...adoptionOf(object, parts, now),
  });
  const rest = leaving.filter((part) => !spared.includes(part));
  const keeping = declared || spared.length > 0 ? [...(declared ?? []), ...spared] : undefined;
  const removal = planRemoval(observed, object, keeping, declared && claimTo(declared));
  if (spared.length === 0 || (rest.length > 0 && !whyLeft(observed, object)))
    return unlessLeft(observed, removal, object);
  const ours = [...(declared ?? []), ...rest].toSorted();
  return planDisown(observed, object, ours.length > 0 ? claimTo(ours) : undefined);
}

/** The steps for the parts that objects which are still declared no longer have. */
export const planPartRemovals = (observed: Observed): AclStep[] =>
  observed.desired.flatMap(({ kind, spec, current, blocked }) =>
    blocked || !current || !kind.shared
      ? []
      : (planParts(observed, current, kind.shared.partsOf(spec).toSorted()) ?? []),
  );

/** What becomes of an object that is ours and undeclared, if nothing uses it. */
export function planFate(observed: Observed, object: Existing): AclStep {
  if (isDisowned(observed, object)) return planDisown(observed, object);
  const ofParts = object.kind.shared && planParts(observed, object);
  if (ofParts) return ofParts;
  if (sparesAdopted(observed) && isNewlyAdopted(object, observed.now)) return planDisown(observed, object);
  return unlessLeft(observed, planRemoval(observed, object), object);
}

/** Ends what is ours and undeclared, and never what is still used (A3). */
export function planPruning(
  observed: Observed,
  otherUses: readonly Use[],
  writes: readonly AclStep[],
): AclStep[] {
  const { scope, cluster, declared } = observed;
  // An object is deleted before those that it may link to.
  const kinds = [...observed.sections.map(({ kind }) => kind), observed.rules].toReversed();
  const fates = undeclaredIn(observed)
    .toSorted((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind))
    .map((object) => [object, planFate(observed, object)] as const);
  const removed = fates.filter(([, { isRemoval }]) => isRemoval).length;
  const stillDeclared = [...declared.values()].reduce((sum, { rules = [] }) => sum + 1 + rules.length, 0);
  const refusal = refuseMassRemoval(scope, cluster.name, {
    removed,
    kept: stillDeclared + fates.length - removed,
  });

  const uses = groupBy([...usesByObjects(observed, writes), ...otherUses], ({ key }) => key);
  const holdOf = holdsAfter(observed, [...writes, ...fates.map(([, step]) => step)]);
  const steps = new Map<string | undefined, AclStep>();
  const lateHolds = memoize((run: Run) =>
    findLateHolds(run, observed, [...writes, ...steps.values()].filter(isDue)),
  );

  function planDeletion(object: Existing, deletion: AclStep): AclStep {
    const needs: AclStep[] = [];
    const staying: Use[] = [];
    for (const use of uses.get(object.key) ?? []) {
      const step = steps.get(use.userKey);
      if (step?.isRemoval && isDue(step)) needs.push(step);
      else staying.push(step?.change.waiting ? { ...use, ends: 'object' } : use);
    }
    async function write(run: Run): ReturnType<AclStep['write']> {
      const { blocked, waiting } = (await lateHolds(run))(object);
      if (blocked) throw new StewardError('blocked', blocked);
      return waiting ? { waiting } : deletion.write(run);
    }
    const { blocked, waiting } = holdOf(object, staying);
    const step = { ...deletion, needs, write };
    return waiting ? { ...step, change: { ...step.change, waiting } } : block(step, refusal ?? blocked);
  }

  for (const [object, fate] of fates)
    steps.set(object.key, fate.isRemoval ? planDeletion(object, fate) : fate);
  const parts = planPartRemovals(observed);
  // Both record a claim to the same object, and the later one counts.
  for (const step of parts) step.needs.push(...writes.filter(({ current }) => current === step.current));
  return [...parts, ...steps.values()];
}
