import { StewardError } from '../core/errors.ts';
import { throwIfFailed } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import { firstFew } from '../core/wording.ts';
import { grantOf, ruleName, type BindingRule } from '../kinds/binding-rule.ts';
import { addressOf, keyOf, type Existing } from '../kinds/kind.ts';
import { isListed } from '../manifest/acl.ts';
import type { Run } from '../run/run.ts';
import { compare } from './compare.ts';
import { visibleDrift, type Desired } from './drift.ts';
import { readInFull, readInventory, type Inventory } from './inventory.ts';
import { unownedParts } from './ownership/adoption.ts';
import { otherOwnerOf } from './ownership/owners.ts';
import type { AclStep } from './steps.ts';

const NAMED = 3;

/** The fields in which a write would replace what someone else has set. A secret that the cluster hides cannot count. */
function foreignFields(desired: Desired, current: Existing): string[] {
  const { kind, name } = desired;
  if (current.owner && !kind.shared) return [];
  const differing = visibleDrift(desired, current).map(({ field }) => field);
  const initial = kind.initial?.(name);
  const set = kind.shared
    ? unownedParts(current).map((part) => kind.shared?.fieldOf(part))
    : initial && compare(kind, current.spec, initial).map(({ field }) => field);
  return set ? differing.filter((field) => set.includes(field)) : differing;
}

/** The rules of a method with no owner that its declared list would edit or delete. */
function foreignRules(
  { declared }: Inventory,
  method: Existing,
  rules: readonly Existing<BindingRule>[],
): string[] {
  const list = declared.get(method.key)?.rules;
  if (method.owner || !list) return [];
  const grants = new Set(list.map(grantOf));
  return rules
    .filter(({ owner, spec }) => !owner && !grants.has(grantOf(spec)))
    .map(({ spec }) => `the rule ${ruleName(spec)}`);
}

/** Why an object must not be written: it has no owner, it differs from its declaration, and nobody said to adopt it (R3). */
export function refuseTakeover(
  inventory: Inventory,
  desired: Desired,
  rules: readonly Existing<BindingRule>[],
): string | undefined {
  const { kind, name, current, blocked } = desired;
  if (!current || blocked || inventory.scope.adopt || isListed(inventory.cluster.adopt, kind, name))
    return undefined;
  const foreign = [...foreignFields(desired, current), ...foreignRules(inventory, current, rules)];
  if (foreign.length === 0) return undefined;
  return `Someone else has set ${firstFew(foreign, NAMED)}, which this would replace. Choose another name, or take it over: add \`${addressOf(kind, name)}\` to \`adopt\`, or pass --adopt.`;
}

/**
 * Nomad's call to make an object also replaces one, and a plan may wait long for approval. So the cluster is listed
 * once more before the first such call.
 */
export function takeoverGuard(planned: Inventory): (step: AclStep, desired: Desired) => AclStep {
  const readAgain = memoize((run: Run) => readInventory(run, planned));
  return (step, desired) => {
    if (desired.current || desired.kind.ownerIn !== 'ledger') return step;
    const key = keyOf(desired.kind, desired.name);
    async function write(run: Run): ReturnType<AclStep['write']> {
      const inventory = await readAgain(run);
      const listed = inventory.objects.get(key);
      if (listed) throwIfFailed(await readInFull(run, inventory, [listed]));
      const current = inventory.objects.get(key);
      if (otherOwnerOf(inventory, current) ?? refuseTakeover(inventory, { ...desired, current }, []))
        throw new StewardError('conflict', 'Someone else made it meanwhile', { remedy: 'Plan again.' });
      return step.write(run);
    }
    return { ...step, write };
  };
}
