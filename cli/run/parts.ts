import { applyAcl } from '../../lib/acl/apply.ts';
import { needsAclSync, planAcl } from '../../lib/acl/plan.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { selectClusters } from '../../lib/manifest/selection.ts';
import { applyPlan, mergeReports, preview, reportSchema, type Report } from '../../lib/reconcile/apply.ts';
import type { Plan, Scope } from '../../lib/reconcile/plan.ts';
import type { Run } from '../../lib/run/run.ts';
import { needsVolumes, planVolumes } from '../../lib/volumes/plan.ts';
import { runRemotely } from './remote.ts';

/** In order: a volume may need a namespace or a node pool. */
const PARTS = [
  { name: 'acl', kind: 'sync-acl', isDeployed: needsAclSync, plan: planAcl, apply: applyAcl },
  {
    name: 'volumes',
    kind: 'provision-volumes',
    isDeployed: needsVolumes,
    plan: planVolumes,
    apply: (run: Run, plan: Plan) => applyPlan(plan, run.log),
  },
] as const;

export interface PlanOptions extends Scope {
  readonly only?: (typeof PARTS)[number]['name'];
  readonly remote?: boolean;
}

interface Prepared {
  readonly report: Report;
  readonly apply: () => Promise<Report>;
}

/** Plans each part, here or in its deployed function. */
export async function prepare(run: Run, loaded: LoadedManifest, options: PlanOptions): Promise<Prepared> {
  const { only, remote, cluster, prune } = options;
  selectClusters(run.manifest, cluster);
  const parts = PARTS.filter(({ name, isDeployed }) =>
    only ? name === only : !remote || isDeployed(run.manifest),
  );
  const prepared = await Promise.all(
    parts.map(async ({ kind, plan, apply }): Promise<Prepared> => {
      if (remote) {
        const invoke = (dryRun: boolean): Promise<Report> =>
          runRemotely(run, loaded, kind, { dryRun, cluster, prune }, reportSchema);
        return { report: await invoke(true), apply: () => invoke(false) };
      }
      const planned = await plan(run, { cluster, prune });
      return { report: preview(planned), apply: () => apply(run, planned) };
    }),
  );
  return {
    report: mergeReports(prepared.map(({ report }) => report)),
    async apply() {
      const reports: Report[] = [];
      for (const part of prepared) reports.push(await part.apply());
      return mergeReports(reports);
    },
  };
}
