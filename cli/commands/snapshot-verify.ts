import { selectCluster } from '../../lib/manifest/selection.ts';
import { openStore } from '../../lib/snapshots/site.ts';
import { verifySnapshot } from '../../lib/snapshots/verify.ts';
import { startThrowaway } from '../../sandbox/agents/throwaway.ts';
import { withRun } from '../run/command-run.ts';
import { renderVerified } from '../views/restore.ts';
import { log, present, type Globals } from '../views/terminal.ts';

export async function verify(
  globals: Globals,
  name: string,
  id: string | undefined,
  { from }: { from?: string },
): Promise<void> {
  const result = await withRun(globals, async (run) => {
    const cluster = selectCluster(run.manifest, name);
    const store = await openStore(run, cluster, from);
    const snapshot = await store.find(id);
    const found = await verifySnapshot(run, cluster, store, snapshot, (type) =>
      startThrowaway(type, log.info),
    );
    return { cluster: name, snapshot, ...found };
  });
  present(globals, result, () => renderVerified(result.snapshot, result.holds, Date.now()));
}
