import * as z from 'zod';
import { failureOf, failureSchema, inCluster, type Failure, type Subject } from '../core/failure.ts';
import type { Log } from '../core/log.ts';
import { changeSchema, type Change, type Plan, type Step } from './plan.ts';

export const reportSchema = z.object({
  changes: z.array(
    changeSchema.extend({ outcome: z.enum(['planned', 'blocked', 'applied', 'failed', 'skipped']) }),
  ),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});

/** A plan, and what became of it. */
export type Report = z.output<typeof reportSchema>;
type Outcome = Report['changes'][number]['outcome'];

export const subjectOf = ({ cluster, kind, name }: Change): Subject =>
  inCluster({ name: cluster }, `${kind} ${name}`);

function report(plan: Plan, outcomes: readonly Outcome[], failures: readonly Failure[]): Report {
  const blocked = plan.steps.flatMap(({ change }): Failure[] =>
    change.blocked ? [{ ...subjectOf(change), code: 'blocked', message: change.blocked }] : [],
  );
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
  failures: reports.flatMap(({ failures }) => failures),
});

/** The report of a plan that is only shown. */
export const preview = (plan: Plan): Report => report(plan, [], []);

/** Makes each change as soon as those it needs are made. A failure skips only what depends on it (A2). */
export async function applyPlan(plan: Plan, log: Log): Promise<Report> {
  const failures: Failure[] = [];
  const started = new Map<Step, Promise<Outcome>>();
  let done = 0;

  async function make(step: Step): Promise<Outcome> {
    if (step.change.blocked) return 'blocked';
    const needs = await Promise.all(step.needs.map(outcomeOf));
    if (needs.some((outcome) => outcome !== 'applied')) return 'skipped';
    try {
      await step.write();
      return 'applied';
    } catch (error) {
      failures.push(failureOf(log, subjectOf(step.change), error));
      return 'failed';
    }
  }

  function outcomeOf(step: Step): Promise<Outcome> {
    const outcome =
      started.get(step) ?? make(step).finally(() => log.progress?.('Applying', ++done, plan.steps.length));
    started.set(step, outcome);
    return outcome;
  }

  return report(plan, await Promise.all(plan.steps.map(outcomeOf)), failures);
}
