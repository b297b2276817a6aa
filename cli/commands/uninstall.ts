import { MAX_CONNECTIONS } from '../../lib/clients/http/connection.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { tokenInEnvironment } from '../../lib/manifest/environment.ts';
import { selectCluster } from '../../lib/manifest/selection.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { isWork, preview, reportOf } from '../../lib/reconcile/result.ts';
import { planUninstall, type UninstallRequest } from '../../lib/uninstall/plan.ts';
import { withRun } from '../run/command-run.ts';
import { compareWithDeployed, usesAws } from '../run/deployed-manifest.ts';
import { stopGracefully } from '../run/signals.ts';
import { confirm, requireTerminal } from '../views/confirm.ts';
import { renderOutcome, renderPlan } from '../views/plan.ts';
import { log, present, print, warnOnce, type Globals } from '../views/terminal.ts';

export async function uninstall(
  globals: Globals,
  name: string,
  { tokens, yes }: Pick<UninstallRequest, 'tokens'> & { yes?: boolean },
): Promise<void> {
  if (!yes) requireTerminal('Pass --yes.');
  await withRun(globals, async (run, loaded) => {
    const cluster = selectCluster(run.manifest, name);
    const deployed = usesAws(run.manifest)
      ? await compareWithDeployed(run, loaded, { isPatient: true })
      : undefined;
    if (deployed?.mayCover(cluster)) {
      throw new StewardError('forbidden', `A deployment still keeps ${name}, and would undo this`, {
        remedy:
          'Delete its stack, or deploy the manifest without that cluster. Then run this soon, before the tokens expire.',
      });
    }
    const plan = await planUninstall(run, {
      cluster,
      tokens,
      exported: tokenInEnvironment(process.env, cluster.type),
    });
    const shown = reportOf(preview(plan));
    if (!shown.changes.some(isWork)) return present(globals, shown, renderPlan);

    (globals.json ? log.info : print)(renderPlan(shown));
    for (const warning of shown.warnings) warnOnce(warning);
    if (!yes) await confirm(`End Steward's hold on ${name}?`);
    stopGracefully(run);
    return present(globals, reportOf(await applyPlan(run, plan, MAX_CONNECTIONS)), renderOutcome);
  });
}
