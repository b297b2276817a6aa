import { saveSnapshots } from '../../lib/deployment/save-snapshots.ts';
import { selectCluster } from '../../lib/manifest/selection.ts';
import { keepSnapshots, snapshotSummarySchema } from '../../lib/snapshots/plan.ts';
import { findSite } from '../../lib/snapshots/site.ts';
import { withRun } from '../run/command-run.ts';
import { runRemotely } from '../run/remote.ts';
import { renderSaved } from '../views/snapshots.ts';
import { present, type Globals } from '../views/terminal.ts';

interface SaveFlags {
  readonly remote?: boolean;
  readonly prune?: boolean;
}

export async function saveSnapshotNow(
  globals: Globals,
  name: string,
  { remote, prune = false }: SaveFlags,
): Promise<void> {
  const { saved, changes, warnings, failures } = await withRun(globals, async (run, loaded) => {
    if (remote)
      return runRemotely(run, loaded, saveSnapshots, { cluster: name, now: true }, snapshotSummarySchema);
    const clusters = [selectCluster(run.manifest, name)];
    return keepSnapshots(run, { site: await findSite(run, clusters), clusters, now: true, prune });
  });
  present(globals, { saved, changes, warnings, failures }, renderSaved);
}
