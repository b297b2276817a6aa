import type { Body } from '../clients/http/body.ts';
import { MINUTE } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { revealAsJson } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Run } from '../run/run.ts';
import { checked, type Archive } from './archive.ts';
import { proveCredential } from './credential.ts';
import { archiveKeyOf, credentialKeyOf, idAt, timeOf, type Reason, type Snapshot } from './layout.ts';
import type { SnapshotStore } from './store.ts';

/** Where each product takes and gives a snapshot. Unless a call says `stale`, only the leader answers it. */
export const SNAPSHOT_PATHS = { nomad: '/v1/operator/snapshot', consul: '/v1/snapshot' } as const;

/** A server writes the whole snapshot to its disk before it sends the first byte. */
const TIME_TO_BEGIN = 4 * MINUTE;

export async function requirePrivate({ bucket }: SnapshotStore): Promise<void> {
  if (await bucket.blocksPublicAccess()) return;
  throw new StewardError('public-bucket', `The bucket ${bucket.name} does not block all public access`, {
    remedy: "A snapshot holds every token, so turn on all four of the bucket's Block Public Access settings.",
  });
}

async function saveOnce(run: Run, cluster: Cluster, store: SnapshotStore, reason: Reason): Promise<Snapshot> {
  const token = await run.credentialOf(cluster);
  const client = await run.connect(cluster, token);
  const { bucket, folder } = store;

  return client.download(SNAPSHOT_PATHS[cluster.type], TIME_TO_BEGIN, async (body) => {
    const id = idAt(bucket.now());
    const key = archiveKeyOf(folder, id);
    let archive: Archive = { index: 0, bytes: 0 };
    // The upload completes when this ends, so an archive in the bucket is whole and has its credential (B1).
    async function* content(): Body {
      archive = yield* checked(body);
      const credential = await proveCredential(run, cluster, token);
      await bucket.write(credentialKeyOf({ key, reason, ...archive }), revealAsJson(credential).json);
    }
    await bucket.write(key, content());
    return { id, time: timeOf(id), reason, ...archive, bucket: bucket.name, key };
  });
}

/** Saves the cluster's present state, beside the credential that it acts as. */
export async function saveSnapshot(
  run: Run,
  cluster: Cluster,
  store: SnapshotStore,
  reason: Reason,
): Promise<Snapshot> {
  await requirePrivate(store);
  const snapshot = await saveOnce(run, cluster, store, reason).catch((error: unknown) => {
    if (!hasCode(error, 'denied')) throw error;
    // The credential may have been rotated since it was read.
    run.references.forget();
    return saveOnce(run, cluster, store, reason);
  });
  run.publish({ type: 'Snapshot Saved', detail: { cluster: cluster.name, ...snapshot } });
  return snapshot;
}
