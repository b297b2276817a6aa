import { StewardError } from '../../lib/core/errors.ts';
import { tokenInEnvironment } from '../../lib/manifest/environment.ts';
import { selectCluster } from '../../lib/manifest/selection.ts';
import { planRestore, type RestoreRequest } from '../../lib/snapshots/restore/plan.ts';
import { restore } from '../../lib/snapshots/restore/restore.ts';
import { explainRace } from '../../lib/snapshots/restore/rivals.ts';
import { openStore } from '../../lib/snapshots/site.ts';
import { withRun } from '../run/command-run.ts';
import { compareWithDeployed } from '../run/deployed-manifest.ts';
import { stopGracefully } from '../run/signals.ts';
import { confirm, requireTerminal } from '../views/confirm.ts';
import { renderRestored, renderRestorePlan } from '../views/restore.ts';
import { log, present, print, warnOnce, type Globals } from '../views/terminal.ts';

interface RestoreFlags extends Pick<RestoreRequest, 'moved' | 'again' | 'acceptEmpty'> {
  readonly from?: string;
  readonly force?: boolean;
  readonly yes?: boolean;
}

export async function restoreSnapshot(
  globals: Globals,
  name: string,
  id: string | undefined,
  { from, force, yes, ...flags }: RestoreFlags,
): Promise<void> {
  if (!yes)
    requireTerminal('A restore loses all that was written since the snapshot. To accept that, pass --yes.');
  await withRun(globals, async (run, loaded) => {
    const cluster = selectCluster(run.manifest, name);
    const store = await openStore(run, cluster, from);
    const exported = tokenInEnvironment(process.env, cluster.type);
    const [plan, deployed] = await Promise.all([
      planRestore(run, { ...flags, cluster, store, id, exported }).catch(explainRace),
      force ? undefined : compareWithDeployed(run, loaded, { isPatient: true }),
    ]);
    if (deployed?.isStale) {
      throw new StewardError('stale-manifest', `${deployed.warnings.join(' ')} Nothing was changed`, {
        remedy: 'A restore applies the local manifest. Pass --force to go by it.',
      });
    }
    deployed?.warnings.forEach(warnOnce);

    (globals.json ? log.info : print)(renderRestorePlan(plan, run.secrets.now()));
    if (!yes) await confirm(plan.resumed ? 'Finish that restore?' : `Restore ${name}?`);
    stopGracefully(run);
    present(globals, await restore(run, plan), renderRestored);
  });
}
