import { memoize } from '../core/memoize.ts';
import type { Kind, Revision } from '../kinds/kind.ts';
import type { Run } from '../run/run.ts';
import type { Inventory } from './inventory.ts';
import { hold, isBlocked, isDue, ONE_AT_A_TIME, withNeeds, type AclStep } from './steps.ts';

/** Orders the steps of each kind whose objects rely on each other, as that kind says. */

function makeWait(second: AclStep, first: AclStep): void {
  if (isBlocked(second)) return;
  if (!withNeeds([first]).has(second)) second.needs.push(first);
  else
    hold(second, {
      blocked: `It has to be changed both before and after ${first.kind.name} ${first.name}. ${ONE_AT_A_TIME}`,
    });
}

/** The write is part of the first step that needs it, so that its failure is that step's. */
function interimWriter({ cluster }: Inventory, step: AclStep, spec: object): (run: Run) => Promise<unknown> {
  const { kind, name, current, claim } = step;
  return memoize(async (run: Run) => {
    const writer = { client: await run.connect(cluster), timing: run };
    return claim && isDue(step) && kind.collection.write(writer, { name, spec, current, claim });
  });
}

function orderKind(inventory: Inventory, kind: Kind, steps: readonly AclStep[]): void {
  const stepOf = new Map<Revision<object>, AclStep>(
    steps.map((step) => [{ name: step.name, before: step.current?.spec, after: step.spec }, step]),
  );
  const interims = new Map<AclStep, (run: Run) => Promise<unknown>>();
  for (const { interim, ...pair } of kind.order?.([...stepOf.keys()]) ?? []) {
    const [first, second] = [stepOf.get(pair.first), stepOf.get(pair.second)];
    if (!first || !second) continue;
    makeWait(second, first);
    if (!interim) continue;
    const writeInterim = interims.get(second) ?? interimWriter(inventory, second, interim);
    interims.set(second, writeInterim);
    const write = first.write.bind(first);
    first.write = (run) => writeInterim(run).then(() => write(run));
  }
}

export function orderWithinKinds(inventory: Inventory, steps: readonly AclStep[]): void {
  // A step that is blocked before its declaration is read has no spec, and is no deletion.
  const changing = steps.filter(
    (step) => step.isRemoval ?? (step.spec && !step.isCosmetic && !step.change.left),
  );
  for (const { kind } of inventory.sections)
    orderKind(
      inventory,
      kind,
      changing.filter((step) => step.kind === kind),
    );
}
