import * as z from 'zod';
import { StewardError } from '../core/errors.ts';
import { failureOf, failureSchema, inCluster, type Failure, type Subject } from '../core/failure.ts';
import type { Log } from '../core/log.ts';
import { memoize } from '../core/memoize.ts';
import { Semaphore } from '../core/semaphore.ts';
import { changeSchema, type Change, type Plan, type Step } from './plan.ts';

export const reportSchema = z.object({
  changes: z.array(
    changeSchema.extend({
      outcome: z.enum(['planned', 'blocked', 'applied', 'failed', 'skipped', 'cancelled']),
    }),
  ),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});

/** A plan, and what became of it. */
export type Report = z.output<typeof reportSchema>;
type Outcome = Report['changes'][number]['outcome'];

/** A change was made, though not all of it. The run fails, but to skip what depends on it could lock people out. */
export class PartialWrite extends StewardError {}

export const subjectOf = ({ cluster, kind, name }: Change): Subject =>
  inCluster({ name: cluster }, `${kind} ${name}`);

export const blockedFailures = (changes: readonly Change[]): Failure[] =>
  changes.flatMap((change): Failure[] =>
    change.blocked ? [{ ...subjectOf(change), code: 'blocked', message: change.blocked }] : [],
  );

function report(plan: Plan, outcomes: readonly Outcome[], failures: readonly Failure[]): Report {
  const blocked = blockedFailures(plan.steps.map(({ change }) => change));
  return {
    changes: plan.steps.map(({ change }, index) => ({
      ...change,
      outcome: change.blocked ? 'blocked' : (outcomes[index] ?? 'planned'),
    })),
    warnings: [...plan.warnings],
    failures: [...plan.failures, ...blocked, ...failures],
  };
}

export const mergeReports = (reports: readonly Report[]): Report => ({
  changes: reports.flatMap(({ changes }) => changes),
  warnings: reports.flatMap(({ warnings }) => warnings),
  // A cluster that cannot be reached fails each job alike.
  failures: [
    ...new Map(
      reports.flatMap(({ failures }) => failures.map((one) => [JSON.stringify(one), one] as const)),
    ).values(),
  ],
});

/** The report of a plan that is only shown. */
export const preview = (plan: Plan): Report => report(plan, [], []);

/** The writes that wait for a deletion which has begun, such as a method's new rules, and all else that they need. */
function replacementsOf(plan: Plan, begun: ReadonlySet<Step>): Set<Step> {
  const followsDeletion: (step: Step) => boolean = memoize(
    (step) => (begun.has(step) && step.change.action === 'delete') || step.needs.some(followsDeletion),
  );
  const replacements = new Set(
    plan.steps.filter((step) => step.change.action !== 'delete' && followsDeletion(step)),
  );
  for (const { needs } of replacements) for (const need of needs) replacements.add(need);
  return replacements;
}

interface ApplyOptions {
  /** Once it aborts, no step starts unless it replaces something already deleted, so that nobody stays locked out. */
  readonly stopping?: AbortSignal;
  /** For each cluster, so that a slow one holds up no other (S2). */
  readonly concurrency?: number;
}

/** Makes each change as soon as those it needs are made. A failure skips only what depends on it (A2). */
export async function applyPlan(
  plan: Plan,
  log: Log,
  { stopping, concurrency = Infinity }: ApplyOptions = {},
): Promise<Report> {
  const failures: Failure[] = [];
  const begun = new Set<Step>();
  const semaphoreOf = memoize((_cluster: string) => new Semaphore(concurrency));
  let replacements: ReadonlySet<Step> | undefined;
  let done = 0;

  async function write(step: Step): Promise<Outcome> {
    if (stopping?.aborted && !(replacements ??= replacementsOf(plan, begun)).has(step)) return 'cancelled';
    begun.add(step);
    try {
      await step.write();
      return 'applied';
    } catch (error) {
      failures.push(failureOf(log, subjectOf(step.change), error));
      return error instanceof PartialWrite ? 'applied' : 'failed';
    }
  }

  async function make(step: Step): Promise<Outcome> {
    if (step.change.blocked) return 'blocked';
    const needs = await Promise.all(step.needs.map(outcomeOf));
    if (needs.includes('cancelled')) return 'cancelled';
    if (needs.some((outcome) => outcome !== 'applied')) return 'skipped';
    return semaphoreOf(step.change.cluster).run(() => write(step));
  }

  const outcomeOf = memoize((step: Step) =>
    make(step).finally(() => log.progress?.('Applying', ++done, plan.steps.length)),
  );

  return report(plan, await Promise.all(plan.steps.map(outcomeOf)), failures);
}
