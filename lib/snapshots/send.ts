// A stored snapshot is read twice, to check it and to send it, so that its tokens never lie on this machine's disk.

import type { HttpClient } from '../clients/http/client.ts';
import { MINUTE } from '../core/clock.ts';
import { StewardError } from '../core/errors.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { checkArchive } from './archive.ts';
import type { Snapshot } from './layout.ts';
import { SNAPSHOT_PATHS } from './save.ts';
import type { SnapshotStore } from './store.ts';

/** After the last byte, the leader loads the snapshot and passes it to the other servers. */
const TIME_TO_LOAD = 15 * MINUTE;

/** Reads a snapshot to its end, and throws unless it is whole and is the one that was saved under its id. */
export async function requireWhole(store: SnapshotStore, snapshot: Snapshot): Promise<void> {
  const { index } = await checkArchive(store.open(snapshot));
  if (index === snapshot.index) return;
  throw new StewardError(
    'broken-snapshot',
    `${snapshot.id} is not the file that Steward saved under that id`,
    {
      remedy: 'Choose another snapshot.',
    },
  );
}

/** Replaces all that the client's cluster holds. A server checks the sums too, and loads nothing that was cut off. */
export const sendSnapshot = (
  client: HttpClient,
  type: Cluster['type'],
  store: SnapshotStore,
  snapshot: Snapshot,
): Promise<void> =>
  client.send({
    method: 'PUT',
    path: SNAPSHOT_PATHS[type],
    stream: () => store.open(snapshot),
    timeLimit: TIME_TO_LOAD,
  });
