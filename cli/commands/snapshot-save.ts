import { selectCluster } from '../../lib/manifest/selection.ts';
import { saveSnapshot } from '../../lib/snapshots/save.ts';
import { openStore } from '../../lib/snapshots/site.ts';
import { withRun } from '../run/command-run.ts';
import { renderSaved } from '../views/snapshots.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function saveSnapshotNow(globals: Globals, name: string, _flags: object): Promise<void> {
  const saved = await withRun(globals, async (run) => {
    const cluster = selectCluster(run.manifest, name);
    return saveSnapshot(run, cluster, await openStore(run, cluster), 'manual');
  });
  present(globals, { saved: [{ cluster: name, ...saved }], failures: [] }, () => renderSaved(saved));
}
