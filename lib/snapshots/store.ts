import * as z from 'zod';
import { Bucket } from '../clients/aws/bucket.ts';
import { readText, type Body } from '../clients/http/body.ts';
import { hasCode, messageOf, StewardError } from '../core/errors.ts';
import { memoize } from '../core/memoize.ts';
import { parseJson } from '../core/parse-json.ts';
import { revealAsJson, Sensitive } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { SnapshotSettings } from '../manifest/snapshots.ts';
import type { Reader } from '../run/run.ts';
import {
  credentialKeyOf,
  entriesOf,
  isArchive,
  isRegular,
  newestFirst,
  prefixOf,
  type Entry,
  type Folder,
  type Site,
  type Snapshot,
} from './layout.ts';
import { describeReset, resetsIn, snapshotsIn } from './retention.ts';

const savedCredential = z.object({
  format: z.literal(1),
  secret_id: z.string().transform((value) => new Sensitive(value)),
  accessor_id: z.string(),
  /** The cluster that it is of, and may be sent to. */
  type: z.enum(['nomad', 'consul']),
  address: z.string(),
  region: z.string().optional(),
});

/** A token that works in a snapshot, whatever has become of it in the cluster. */
export type SavedCredential = z.output<typeof savedCredential>;

export const encodeCredential = (credential: SavedCredential): string => revealAsJson(credential).json;

export function settingsOf({ name, snapshots }: Cluster): SnapshotSettings {
  if (snapshots) return snapshots;
  throw new StewardError('undeclared', `The cluster ${name} has no \`snapshots\``, {
    remedy: 'Add `snapshots: {}` to it and deploy, or name a bucket of your own with `snapshots.bucket`.',
  });
}

/** One cluster's snapshots. */
export class SnapshotStore {
  /** Where new ones go. */
  readonly folder: Folder;
  readonly bucket: Bucket;
  readonly #reader: Reader;
  readonly #cluster: string;
  readonly #listed: readonly Folder[];
  readonly #bucketNamed: (name: string) => Bucket;

  /** With `from`, it lists that folder in place of the cluster's own. */
  constructor(reader: Reader, cluster: Cluster, site: Site, from?: Folder) {
    const { bucket, bucketOwner = site.account } = settingsOf(cluster);
    const prefix = prefixOf(site, reader.manifest.name, cluster);
    const folders = (bucket ? [bucket] : site.stackBuckets).map((name) => ({ bucket: name, prefix }));
    const folder = folders[0] ?? from;
    if (!folder) {
      throw new StewardError('no-bucket', `No stack has made a bucket for the snapshots of ${cluster.name}`, {
        remedy: 'Check the AWS account and region, deploy the manifest, or set `snapshots.bucket`.',
      });
    }
    this.#reader = reader;
    this.#cluster = cluster.name;
    this.#listed = from ? [from] : folders;
    this.#bucketNamed = memoize((name) => {
      const owner = site.stackBuckets.includes(name) ? site.account : bucketOwner;
      return new Bucket(reader, name, owner, reader.aws);
    });
    this.folder = folder;
    this.bucket = this.#bucketNamed(folder.bucket);
  }

  /** All that saves have left, whole or not, newest first. */
  async entries(): Promise<Entry[]> {
    const listings = this.#listed.map(async (folder, position) => {
      try {
        return entriesOf(folder, await this.#bucketNamed(folder.bucket).versions(folder.prefix));
      } catch (error) {
        const isGone = hasCode(error, 'NoSuchBucket') || hasCode(error, 'AccessDenied');
        if (position === 0 || !isGone) throw error;
        this.#reader.log.warn(`An earlier stack's snapshots are not listed. ${messageOf(error)}`);
        return [];
      }
    });
    return (await Promise.all(listings)).flat().toSorted(newestFirst);
  }

  /** The whole snapshots, newest first. */
  async list(): Promise<Snapshot[]> {
    const snapshots = snapshotsIn(await this.entries());
    // The newest may be of an empty cluster.
    for (const reset of resetsIn(snapshots)) this.#reader.log.warn(describeReset(this.#cluster, reset));
    return snapshots;
  }

  /** The snapshot with this id, or else the newest that a restore did not save. */
  async find(id?: string): Promise<Snapshot> {
    const found = (await this.list()).find((one) => (id === undefined ? isRegular(one) : one.id === id));
    if (found) return found;
    throw new StewardError('no-snapshot', `${this.#cluster} has no snapshot${id ? ` "${id}"` : ''}`, {
      remedy: `Check the AWS account and region, and run \`steward snapshot list ${this.#cluster}\`.`,
    });
  }

  /** The product's own file, unchecked. Each call reads it anew. */
  open({ bucket, key }: Snapshot): Body {
    return this.#bucketNamed(bucket).read(key);
  }

  /** The archive goes first, so that none is ever without its credential. */
  async delete({ bucket, versions }: Entry): Promise<void> {
    const archiveFirst = versions.toSorted((a, b) => Number(isArchive(b.key)) - Number(isArchive(a.key)));
    for (const version of archiveFirst) await this.#bucketNamed(bucket).delete(version);
  }

  async credentialOf(snapshot: Snapshot): Promise<SavedCredential> {
    const key = credentialKeyOf(snapshot);
    const text = await readText(this.#bucketNamed(snapshot.bucket).read(key));
    const credential = parseJson(savedCredential, text);
    if (credential) return credential;
    throw new StewardError('unknown-format', `s3://${snapshot.bucket}/${key} holds no credential`, {
      remedy: 'If a later release of Steward saved it, use that release. Otherwise choose another snapshot.',
    });
  }
}
