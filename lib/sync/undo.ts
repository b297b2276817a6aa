import { failureOf } from '../core/failure.ts';
import { Sensitive } from '../core/sensitive.ts';
import { grantOf } from '../kinds/binding-rule.ts';
import { keyOf, type Existing } from '../kinds/kind.ts';
import { REDACTED } from '../kinds/secrets.ts';
import type { Step } from '../reconcile/plan.ts';
import { subjectOf, type Result } from '../reconcile/result.ts';
import type { Run } from '../run/run.ts';
import { mapValues } from '../values/references.ts';
import { methodKeyOf } from './binding-rules/methods.ts';
import type { Observed } from './desired.ts';
import { holdsSecrets } from './drift.ts';
import { isIntruder, readInFull, readInventory, rulesIn } from './inventory.ts';
import { followersOf, widens, withNeeds, type AclStep, type SyncStep, type Undo } from './steps.ts';

/**
 * A binding rule is deleted before what it leads to changes, and made anew afterwards. If the server refuses a step in
 * between, all of that change is taken back, so that the logins which worked before it still do (R5).
 */

const isRedacted = (value: unknown): boolean => value instanceof Sensitive && value.reveal() === REDACTED;

/** An object's old settings, with the secrets that the cluster hides. Nothing, unless those are the declared ones. */
function formerSpec(observed: Observed, current: Existing): object | undefined {
  const desired = observed.desired.find((one) => one.current === current);
  const secrets = new Map<string, unknown>();
  if (desired && holdsSecrets(desired))
    mapValues(desired.spec, (value, path) => {
      secrets.set(path.join('.'), value);
      return value;
    });
  let isWhole = true;
  const spec = mapValues(current.spec, (value, path) => {
    if (!isRedacted(value)) return value;
    isWhole &&= secrets.has(path.join('.'));
    return secrets.get(path.join('.'));
  });
  return isWhole ? spec : undefined;
}

/** The object that a step wrote, or failed to, as the cluster has it now. */
async function readAgain(
  run: Run,
  observed: Observed,
  { kind, name, current, spec }: AclStep,
): Promise<Existing | undefined> {
  const inventory = await readInventory(run, observed);
  if (current || kind !== observed.rules) return inventory.objects.get(current?.key ?? keyOf(kind, name));
  const method = methodKeyOf(observed, spec ?? {});
  const isNew = (rule: Existing): boolean =>
    methodKeyOf(observed, rule.spec) === method && !observed.objects.has(rule.key);
  await readInFull(run, inventory, rulesIn(inventory).filter(isNew));
  return rulesIn(inventory).find((rule) => isNew(rule) && grantOf(rule.spec) === grantOf(spec ?? {}));
}

/** Nothing, for a step that need not be taken back. */
export function undoOf(observed: Observed, step: AclStep): Undo | undefined {
  const { cluster, ledger, rules } = observed;
  const { kind, current } = step;
  if (kind.category !== 'access' || step.isCosmetic) return undefined;
  // A new policy, role or method gives nothing until a rule leads to it.
  if (current ? isIntruder(observed, current) : kind !== rules) return undefined;
  const spec = current && (kind.hidesFields ? formerSpec(observed, current) : current.spec);
  if (current && !spec) return {};

  async function revert(run: Run): Promise<void> {
    const writer = { client: await run.connect(cluster), timing: run };
    const now = await readAgain(run, observed, step);
    if (now?.revision === current?.revision) return;
    if (current && spec) {
      const claim = { ...current, owner: current.owner ?? observed.owner };
      const written = await kind.collection.write(writer, { name: current.name, spec, current: now, claim });
      const restored = { ...written, kind, key: keyOf(kind, written.name) };
      const sent = current.sent && { ...current.sent, revision: written.revision };
      if (!current.owner) await kind.collection.unmark?.(writer, restored);
      await ledger.record(writer, restored, current.owner ? { ...claim, sent } : undefined);
    } else if (now) {
      await kind.collection.remove(writer, now);
      await ledger.record(writer, now, undefined);
    }
  }
  return { revert };
}

/** The steps to take back, each before those that it waited for. */
function stepsToUndo(steps: readonly SyncStep[], { steps: settled }: Result<SyncStep>): SyncStep[] {
  const withOutcome = (...outcomes: string[]): SyncStep[] =>
    steps.filter((_, index) => outcomes.includes(settled[index]?.outcome ?? ''));
  if (withOutcome('failed').length === 0) return [];
  const isWrite = ({ spec }: SyncStep): boolean => spec !== undefined;
  const deletions = withOutcome('applied', 'failed').filter(
    (step) => step.change.action === 'delete' && step.undo,
  );
  const tried = withOutcome('applied', 'failed').filter(isWrite);
  const unmade = withOutcome('failed', 'skipped').filter(isWrite);

  // To take a write back unmakes it too, and it may have taken the place of further rules.
  let undone: SyncStep[] = [];
  for (let size = -1; size < undone.length;) {
    size = undone.length;
    const needed = withNeeds([...unmade, ...undone.filter(isWrite)]);
    const restored = deletions.filter((step) => needed.has(step));
    undone = [...restored, ...tried.filter(followersOf(restored))];
  }
  const depths = new Map<Step, number>(undone.map((step) => [step, withNeeds([step]).size]));
  return undone.filter(({ undo }) => undo).toSorted((a, b) => (depths.get(b) ?? 0) - (depths.get(a) ?? 0));
}

/** Takes back the changes that deleted a rule and could not replace it. A step that was taken back counts as skipped. */
export async function undoUnfinished(
  run: Run,
  steps: readonly SyncStep[],
  result: Result<SyncStep>,
): Promise<Result<SyncStep>> {
  const settled = [...result.steps];
  const failures = [...result.failures];
  const stopped: Step[] = [];
  for (const step of stepsToUndo(steps, result)) {
    const index = steps.indexOf(step);
    const wasMade = settled[index]?.outcome === 'applied';
    // An old rule must not come back to something that still gives more.
    if (withNeeds(stopped).has(step)) continue;
    try {
      if (!step.undo?.revert) {
        if (wasMade && widens(step)) stopped.push(step);
        continue;
      }
      await step.undo.revert(run);
      if (wasMade) settled[index] = { ...step, outcome: 'skipped' };
    } catch (error) {
      failures.push(failureOf(run.log, subjectOf(step.change), error));
      if (step.spec) stopped.push(step);
    }
  }
  return { ...result, steps: settled, failures };
}
