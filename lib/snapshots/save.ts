import type { Body } from '../clients/http/body.ts';
import { MINUTE } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Run } from '../run/run.ts';
import { logInAs } from '../tokens/issuers.ts';
import { checked, type Archive } from './archive.ts';
import { archiveKeyOf, credentialKeyOf, idAt, timeOf, type Reason, type Snapshot } from './layout.ts';
import { encodeCredential, settingsOf, type SavedCredential, type SnapshotStore } from './store.ts';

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

/** A token that asked for a snapshot, and still works once that is taken, works inside it. */
async function proveCredential(run: Run, cluster: Cluster, token: Sensitive): Promise<SavedCredential> {
  const self = await logInAs(run, cluster, token);
  if (!self) {
    throw new StewardError('denied', `The credential of ${cluster.name} was revoked during the save`, {
      remedy: 'Run it again.',
    });
  }
  if (self.expiresAt !== undefined && self.expiresAt < run.clock.now() + settingsOf(cluster).keep) {
    run.log.warn(
      `The credential of ${cluster.name} expires before this snapshot does, and a restore needs it. Run \`steward init ${cluster.name}\`, which mints one that does not.`,
    );
  }
  const { type, address = '' } = cluster;
  const region = cluster.type === 'nomad' ? cluster.region : undefined;
  return { format: 1, secret_id: token, accessor_id: self.accessor, type, address, region };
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
      await bucket.write(credentialKeyOf({ key, reason, ...archive }), encodeCredential(credential));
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
