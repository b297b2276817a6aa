// Format 1 of `restore.json`, in a cluster's folder: how far its last restore came. The cluster cannot hold that.

import * as z from 'zod';
import { readText } from '../../clients/http/body.ts';
import { StewardError } from '../../core/errors.ts';
import { parseJson } from '../../core/parse-json.ts';
import type { SnapshotStore } from '../store.ts';

const recordSchema = z.object({
  format: z.literal(1),
  /** Its id. */
  snapshot: z.string(),
  /** Under `sending`, only the cluster can tell whether the snapshot has arrived. */
  stage: z.enum(['sending', 'restored', 'finished']),
  /** By the cluster's clock. Once the snapshot has arrived, each token that is older came with it. */
  began: z.number(),
  /** The id of the snapshot that holds what the restore replaced. */
  replaced: z.string().optional(),
  /** The accessors of the cluster's tokens just before. Absent if it had lost them. */
  tokens: z.object({ alive: z.array(z.string()), retired: z.array(z.string()) }).optional(),
});

export type RestoreRecord = z.output<typeof recordSchema>;

const keyIn = ({ folder }: SnapshotStore): string => `${folder.prefix}restore.json`;

/** Nothing, if no restore has begun. */
export async function readRecord(store: SnapshotStore): Promise<RestoreRecord | undefined> {
  // S3 answers a read of a missing key with AccessDenied, unless the caller has `ListBucket`.
  const versions = await store.bucket.versions(keyIn(store));
  if (!versions.some(({ key, isCurrent }) => isCurrent && key === keyIn(store))) return undefined;
  const record = parseJson(recordSchema, await readText(store.bucket.read(keyIn(store))));
  if (record) return record;
  throw new StewardError('unknown-format', `s3://${store.bucket.name}/${keyIn(store)} is not in format 1`, {
    remedy: 'Upgrade Steward or, if no restore is under way, delete that object.',
  });
}

export const writeRecord = (store: SnapshotStore, record: RestoreRecord): Promise<void> =>
  store.bucket.write(keyIn(store), JSON.stringify(record));
