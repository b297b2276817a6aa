import { selectCluster } from '../../lib/manifest/selection.ts';
import { openStore } from '../../lib/snapshots/site.ts';
import { withRun } from '../run/command-run.ts';
import { renderSnapshots } from '../views/snapshots.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function listSnapshots(
  globals: Globals,
  name: string,
  { from }: { from?: string },
): Promise<void> {
  const snapshots = await withRun(globals, async (run) =>
    (await openStore(run, selectCluster(run.manifest, name), from)).list(),
  );
  present(globals, { snapshots, warnings: [] }, () => renderSnapshots(name, snapshots, Date.now()));
}
