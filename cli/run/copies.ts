// Variables and keys that copy a token's secret. They are synced before the tokens, which need their policies, so they follow later.

import type { Manifest } from '../../lib/manifest/cluster.ts';
import { copiesOf, placeOf } from '../../lib/manifest/deliveries.ts';
import { selectTokens } from '../../lib/manifest/selection.ts';
import { mergePlans, type Scope } from '../../lib/reconcile/plan.ts';
import { mergeReports, reportOf, subjectOf, type Report } from '../../lib/reconcile/result.ts';
import type { Run } from '../../lib/run/run.ts';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';

const placesCopying = (manifest: Manifest, ids: readonly string[]): string[] =>
  selectTokens(manifest, ids).flatMap(copiesOf(manifest)).map(placeOf);

export const warnOfStaleCopies = (manifest: Manifest, rotated: readonly string[]): string[] =>
  placesCopying(manifest, rotated).map(
    (place) => `${place} holds the old token until the next sync. To update it now, run \`steward apply\`.`,
  );

/** The sync's report, once the variables that copy these tokens have been written again. */
export async function followTokens(
  run: Run,
  scope: Scope,
  sync: Report,
  rotated: readonly string[],
): Promise<Report> {
  if (placesCopying(run.manifest, rotated).length === 0) return sync;
  run.references.forget();
  const plan = await planAcl(run, scope);
  // Nothing else that is new in this plan has been shown.
  const steps = plan.steps
    .filter(
      ({ change }) =>
        ['variable', 'key'].includes(change.kind) && change.action !== 'delete' && !change.blocked,
    )
    .map((step) => ({ ...step, needs: [] }));
  const second = reportOf(await applyAcl(run, mergePlans([{ steps }])));
  // The first attempt fails if the token's secret is new.
  const redone = new Set(second.changes.map((change) => subjectOf(change).subject));
  const changes = sync.changes.filter((change) => !redone.has(subjectOf(change).subject));
  const failures = [...sync.failures.filter(({ subject }) => !redone.has(subject)), ...plan.failures];
  return mergeReports([{ ...sync, changes, failures }, second]);
}
