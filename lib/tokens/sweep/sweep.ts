import * as z from 'zod';
import { StewardError } from '../../core/errors.ts';
import { groupBy } from '../../core/group-by.ts';
import type { DeclaredToken } from '../../manifest/declared-tokens.ts';
import { selectClusters, selectTokens } from '../../manifest/selection.ts';
import { applyPlan } from '../../reconcile/apply.ts';
import { historyOf } from '../../reconcile/history.ts';
import type { Plan } from '../../reconcile/plan.ts';
import { preview, reportOf, reportSchema, type Result } from '../../reconcile/result.ts';
import type { Reader, Run } from '../../run/run.ts';
import { closeLeaks } from '../rotation/leak.ts';
import { announceFailure } from '../rotation/pending-version.ts';
import { planRotations, type RotateOptions } from '../rotation/rotate.ts';
import { isDrift, workOf, workSchema, type TokenStep } from '../step.ts';
import { markRotations } from './marks.ts';
import { joinParts, planInParts, planTokens, type TokenScope } from './plan.ts';
import { statusSchema, type Status } from './status.ts';

/** More than the tokens of a stack, each of whose rotations may wait for Secrets Manager. */
const CONCURRENCY = 256;

export const sweepSummarySchema = z.object({
  /** As the sweep found them. */
  tokens: z.array(statusSchema),
  changes: reportSchema.shape.changes,
  ...workSchema.shape,
});

export type SweepSummary = z.output<typeof sweepSummarySchema>;

export const summaryOf = (result: Result<TokenStep, Status>): SweepSummary => ({
  tokens: [...result.checks],
  changes: reportOf(result).changes,
  ...workOf(result),
});

export async function applyTokens<C>(run: Run, plan: Plan<TokenStep, C>): Promise<Result<TokenStep, C>> {
  for (const { rotates, change } of plan.steps) {
    if (!rotates?.secretArn || !change.blocked) continue;
    const error = new StewardError('missing-policy', change.blocked);
    announceFailure(run, rotates.token, rotates.secretArn, 'createSecret', error);
  }
  const result = await applyPlan(run, plan, CONCURRENCY);
  const changed = result.steps.filter(
    ({ outcome, rotates, change }) => outcome === 'applied' && rotates && isDrift(change),
  );
  for (const [cluster, steps] of groupBy(changed, ({ change }) => change.cluster)) {
    for (const changes of historyOf(steps.map(({ change }) => change)))
      run.publish({ type: 'Token Changed', detail: { cluster, changes } });
  }
  return result;
}

/** Rotates tokens whatever their state, and with `revokeOld` ends their predecessors with no grace. */
export function rotateTokens(
  run: Run,
  tokens: readonly DeclaredToken[],
  options: RotateOptions & { readonly revokeOld?: boolean | undefined },
): Promise<Result<TokenStep, never>> {
  return options.revokeOld
    ? closeLeaks(run, tokens, options)
    : applyTokens(run, planRotations(tokens, options));
}

export interface SweepRequest extends TokenScope {
  /** Tokens to rotate first, whatever their state. `revokeOld` applies to these alone. */
  readonly rotate?: readonly string[];
  readonly revokeOld?: boolean | undefined;
}

const askedFor = ({ manifest }: Reader, { cluster, rotate = [] }: SweepRequest): DeclaredToken[] =>
  selectTokens({ ...manifest, clusters: selectClusters(manifest, cluster) }, rotate);

/** What `sweep` would do. */
export async function previewSweep(reader: Reader, request: SweepRequest): Promise<SweepSummary> {
  const onRequest = planRotations(askedFor(reader, request), request);
  const plan = await planTokens(reader, { ...request, alreadyRotated: request.rotate });
  return summaryOf(preview(joinParts(reader.manifest, [onRequest, plan])));
}

/** Revokes what is past its grace, delivers what is missing and rotates what needs it. */
export async function sweep(run: Run, request: SweepRequest): Promise<SweepSummary> {
  // A leak goes before all other work (O5).
  const onRequest = await rotateTokens(run, askedFor(run, request), request);
  const parts = planInParts(run, { ...request, alreadyRotated: request.rotate });
  const results = await Promise.all(
    parts.map(async (part) => {
      const plan = await part;
      await markRotations(run, plan.steps);
      return applyTokens(run, plan);
    }),
  );
  return summaryOf(joinParts(run.manifest, [onRequest, ...results]));
}
