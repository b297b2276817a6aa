import { provisionVolumes, sweepTokens, syncAcl } from '../../lib/deployment/functions.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { selectClusters } from '../../lib/manifest/selection.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import type { Plan, Scope } from '../../lib/reconcile/plan.ts';
import { mergeReports, preview, reportOf, reportSchema, type Report } from '../../lib/reconcile/result.ts';
import type { Run } from '../../lib/run/run.ts';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { sweepSummarySchema } from '../../lib/tokens/sweep.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';
import { hasManifest, runRemotely, unlessAbsent } from './remote.ts';

/** What `plan` and `apply` cover, in order: a volume may need a namespace or a node pool. */
const JOBS = [
  { name: 'acl', deployedAs: syncAcl, plan: planAcl, apply: applyAcl },
  {
    name: 'volumes',
    deployedAs: provisionVolumes,
    plan: planVolumes,
    apply: (run: Run, plan: Plan) => applyPlan(run, plan),
  },
] as const;

export interface PlanOptions extends Scope {
  readonly only?: (typeof JOBS)[number]['name'];
  readonly remote?: boolean;
}

interface PreparedPlan {
  /** With `deployedDiffers`, it is of a deployed manifest that is not the local one. */
  readonly report: Report & { readonly deployedDiffers?: boolean | undefined };
  readonly apply: () => Promise<Report>;
}

/** Plans each job, here or in its deployed function. */
export async function preparePlan(
  run: Run,
  loaded: LoadedManifest,
  options: PlanOptions,
): Promise<PreparedPlan> {
  const { only, remote, cluster, prune } = options;
  if (hasManifest(run)) selectClusters(run.manifest, cluster);
  const jobs = JOBS.filter(({ name, deployedAs }) =>
    only ? name === only : !remote || !hasManifest(run) || deployedAs.isNeeded(run.manifest),
  );
  const found = await Promise.all(
    jobs.map(async ({ deployedAs, plan, apply }): Promise<PreparedPlan | undefined> => {
      if (remote) {
        const invoke = (dryRun: boolean): Promise<Report> =>
          runRemotely(run, loaded, deployedAs, { dryRun, cluster, prune }, reportSchema);
        const report = await (only ? invoke(true) : invoke(true).catch(unlessAbsent(run)));
        return report && { report, apply: () => invoke(false) };
      }
      const planned = await plan(run, { cluster, prune });
      return { report: reportOf(preview(planned)), apply: () => apply(run, planned).then(reportOf) };
    }),
  );
  const prepared = found.filter((job) => job !== undefined);
  // A deployment may have only tokens. A misspelt --name must not pass for one with no changes.
  if (!hasManifest(run) && prepared.length === 0)
    await runRemotely(run, loaded, sweepTokens, { dryRun: true, cluster }, sweepSummarySchema);
  return {
    report: {
      ...mergeReports(prepared.map(({ report }) => report)),
      deployedDiffers: prepared.some(({ report }) => report.deployedDiffers) || undefined,
    },
    async apply() {
      const reports: Report[] = [];
      for (const job of prepared) reports.push(await job.apply());
      return mergeReports(reports);
    },
  };
}
