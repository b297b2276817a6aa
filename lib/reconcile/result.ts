import * as z from 'zod';
import { failureSchema, inCluster, type Failure, type Subject } from '../core/failure.ts';
import { distinct } from '../core/group-by.ts';
import type { Check } from './check.ts';
import { changeSchema, mergePlans, type Change, type Plan, type Step } from './plan.ts';

const outcome = z.enum([
  'planned',
  'blocked',
  'waiting',
  'left',
  'applied',
  'failed',
  'skipped',
  'cancelled',
]);
export type Outcome = z.output<typeof outcome>;

/** A step, and what became of it. */
export type Settled<S extends Step> = S & { readonly outcome: Outcome; readonly failure?: Failure };

/** What every job comes to, whether it is shown or done. Its `failures` include those of its steps. */
export type Result<S extends Step = Step, C = Check> = Plan<Settled<S>, C>;

/** Whether this run would try to make a change. */
export const isWork = (change: { outcome: Outcome }): boolean =>
  change.outcome !== 'waiting' && change.outcome !== 'left';

export const subjectOf = ({ cluster, kind, name }: Change): Subject =>
  inCluster({ name: cluster }, `${kind} ${name}`);

/** A step as it stands before anything is written. */
export function unmade<S extends Step>(step: S): Settled<S> {
  const { blocked, waiting, left } = step.change;
  if (left) return { ...step, outcome: 'left' };
  if (!blocked) return { ...step, outcome: waiting ? 'waiting' : 'planned' };
  const failure: Failure = { ...subjectOf(step.change), code: 'blocked', message: blocked };
  return { ...step, outcome: 'blocked', failure };
}

export const resultOf = <S extends Step, C>(plan: Plan<S, C>, steps: Settled<S>[]): Result<S, C> => ({
  ...plan,
  steps,
  failures: [...plan.failures, ...steps.flatMap(({ failure }) => failure ?? [])],
});

/** The result of a plan that is only shown. */
export const preview = <S extends Step, C>(plan: Plan<S, C>): Result<S, C> =>
  resultOf(plan, plan.steps.map(unmade));

export const reportSchema = z.object({
  changes: z.array(changeSchema.extend({ outcome })),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});

/** A result as JSON: what a function returns, and what `--json` prints. */
export type Report = z.output<typeof reportSchema>;

export const reportOf = ({ steps, warnings, failures }: Result<Step, unknown>): Report => ({
  changes: steps.map((step) => ({ ...step.change, outcome: step.outcome })),
  warnings: [...warnings],
  failures: distinct(failures),
});

/** A cluster that cannot be reached fails each job alike, and is named once. */
export const mergeReports = (reports: readonly Report[]): Report => ({
  changes: reports.flatMap(({ changes }) => changes),
  warnings: distinct(reports.flatMap(({ warnings }) => warnings)),
  failures: distinct(reports.flatMap(({ failures }) => failures)),
});

/** The report of changes that nothing is to make, as between two manifests. */
export const reportOfChanges = (changes: readonly Change[]): Report =>
  reportOf(
    preview(
      mergePlans([
        { steps: changes.map((change) => ({ change, needs: [], write: () => Promise.resolve() })) },
      ]),
    ),
  );
