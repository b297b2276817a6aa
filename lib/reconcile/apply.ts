import { StewardError } from '../core/errors.ts';
import { failureOf } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import { Semaphore } from '../core/semaphore.ts';
import type { Run } from '../run/run.ts';
import type { Plan, Step } from './plan.ts';
import { resultOf, subjectOf, unmade, type Result, type Settled } from './result.ts';

/** A change was made, though not all of it. The run fails, but to skip what depends on it could lock people out. */
export class PartialWrite extends StewardError {}

type Fate = Pick<Settled<Step>, 'outcome' | 'failure'> & Partial<Pick<Step, 'change'>>;

/** The writes that wait for a deletion which has begun, such as a method's new rules, and all else that they need. */
function replacementsOf(steps: readonly Step[], begun: ReadonlySet<Step>): Set<Step> {
  const followsDeletion: (step: Step) => boolean = memoize(
    (step) => (begun.has(step) && step.change.action === 'delete') || step.needs.some(followsDeletion),
  );
  const replacements = new Set(
    steps.filter((step) => step.change.action !== 'delete' && followsDeletion(step)),
  );
  for (const { needs } of replacements) for (const need of needs) replacements.add(need);
  return replacements;
}

/** Makes one change now, whatever it needs. */
export async function makeStep<S extends Step>(run: Run, step: S): Promise<Settled<S>> {
  try {
    const postponed = await step.write(run);
    if (!postponed) return { ...step, outcome: 'applied' };
    return { ...step, outcome: 'waiting', change: { ...step.change, ...postponed } };
  } catch (error) {
    const failure = failureOf(run.log, step.subject ?? subjectOf(step.change), error);
    return { ...step, outcome: error instanceof PartialWrite ? 'applied' : 'failed', failure };
  }
}

/**
 * Makes each change as soon as those it needs are made, and a failure skips only what depends on it (A2). Once the run
 * is stopping, no step starts unless it replaces something already deleted, so that nobody stays locked out.
 * `concurrency` is for each cluster, so that a slow one holds up no other (S2).
 */
export async function applyPlan<S extends Step, C>(
  run: Run,
  plan: Plan<S, C>,
  concurrency = Infinity,
): Promise<Result<S, C>> {
  const begun = new Set<Step>();
  const semaphoreOf = memoize((_cluster: string) => new Semaphore(concurrency));
  let replacements: ReadonlySet<Step> | undefined;
  const advance = run.log.progress?.(plan.steps.length);

  async function write(step: Step): Promise<Fate> {
    if (run.stopping.aborted) replacements ??= replacementsOf(plan.steps, begun);
    if (replacements && !replacements.has(step)) return { outcome: 'cancelled' };
    begun.add(step);
    return makeStep(run, step);
  }

  async function make(step: Step): Promise<Fate> {
    const { outcome, failure } = unmade(step);
    if (outcome !== 'planned') return { outcome, failure };
    await Promise.all(step.after?.map(fateOf) ?? []);
    const needs = (await Promise.all(step.needs.map(fateOf))).map((need) => need.outcome);
    if (needs.includes('cancelled')) return { outcome: 'cancelled' };
    const unmet = needs.filter((need) => need !== 'applied');
    if (unmet.length > 0)
      return { outcome: unmet.every((need) => need === 'waiting') ? 'waiting' : 'skipped' };
    return semaphoreOf(step.change.cluster).run(() => write(step));
  }

  const fateOf = memoize(make);
  const settling = plan.steps.map(async (step) => ({ ...step, ...(await fateOf(step).finally(advance)) }));
  return resultOf(plan, await Promise.all(settling));
}
