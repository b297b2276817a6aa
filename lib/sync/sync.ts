import { clustersToSync } from '../manifest/selection.ts';
import { mergePlans, type Scope } from '../reconcile/plan.ts';
import { preview, reportOf, type Report } from '../reconcile/result.ts';
import type { Run } from '../run/run.ts';
import { applyAcl } from './apply.ts';
import { planAcl } from './plan.ts';

/** A sync that nobody confirms. Each cluster is written as soon as it is planned, and waits for no other (S2). */
export async function syncClusters(run: Run, request: Scope & { readonly dryRun: boolean }): Promise<Report> {
  const results = clustersToSync(run.manifest, request).map(async ({ name }) => {
    const plan = await planAcl(run, { cluster: name, prune: request.prune });
    return request.dryRun ? preview(plan) : applyAcl(run, plan);
  });
  return reportOf(mergePlans(await Promise.all(results)));
}
