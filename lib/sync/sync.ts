import type { StartedBy } from '../../events/outgoing.ts';
import { describeFailure } from '../core/wording.ts';
import { clustersToSync } from '../manifest/selection.ts';
import { mergePlans, type Scope } from '../reconcile/plan.ts';
import { preview, reportOf, type Report, type Result } from '../reconcile/result.ts';
import type { Run } from '../run/run.ts';
import { applyAcl } from './apply.ts';
import { planAcl } from './plan.ts';
import type { SyncStep } from './steps.ts';

interface SyncRequest extends Scope {
  readonly dryRun: boolean;
  /** A deployment or its rollback is waiting for the run. */
  readonly isDeployment?: boolean;
  readonly startedBy?: StartedBy;
}

/** A removal that is blocked breaks nothing that is declared, and a rollback would not cure it. The schedule alarms. */
function forDeployment(result: Result<SyncStep>): Result<SyncStep> {
  const held = result.steps.flatMap(({ isRemoval, failure }) =>
    isRemoval && failure?.code === 'blocked' ? failure : [],
  );
  return {
    ...result,
    warnings: [...result.warnings, ...held.map(describeFailure)],
    failures: result.failures.filter((failure) => !held.includes(failure)),
  };
}

/** A sync that nobody confirms. Each cluster is written as soon as it is planned, and waits for no other (S2). */
export async function syncClusters(run: Run, request: SyncRequest): Promise<Report> {
  const results = clustersToSync(run.manifest, request.cluster).map(async ({ name }) => {
    const plan = await planAcl(run, { ...request, cluster: name });
    const result = request.dryRun ? preview(plan) : await applyAcl(run, plan, request.startedBy);
    return request.isDeployment ? forDeployment(result) : result;
  });
  return reportOf(mergePlans(await Promise.all(results)));
}
