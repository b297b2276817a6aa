import { Bucket } from '../clients/aws/bucket.ts';
import { readText, type Body } from '../clients/http/body.ts';
import { hasCode, messageOf, StewardError } from '../core/errors.ts';
import { memoize } from '../core/memoize.ts';
import { parseJson } from '../core/parse-json.ts';
import { firstFew } from '../core/wording.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import { savedCredential, type SavedCredential } from './credential.ts';
import {
  credentialKeyOf,
  entriesOf,
  foldersAmong,
  isArchive,
  isRegular,
  newestFirst,
  prefixOf,
  ROOT,
  urlOf,
  type Entry,
  type Folder,
  type Site,
  type Snapshot,
} from './layout.ts';
import { describeReset, resetsIn, snapshotsIn } from './retention.ts';

const FOLDERS_NAMED = 10;

/** One cluster's snapshots. They outlive its key `snapshots`, and can still be restored without it. */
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
    const { bucket, bucketOwner = site.account } = cluster.snapshots ?? {};
    const prefix = prefixOf(site, reader.manifest.name, cluster);
    const folders = (bucket ? [bucket] : site.stackBuckets).map((name) => ({ bucket: name, prefix }));
    const folder = folders[0] ?? from;
    if (!folder) {
      throw new StewardError('no-bucket', `No stack has made a bucket for the snapshots of ${cluster.name}`, {
        remedy:
          'Check the AWS account and region, deploy the manifest with `snapshots`, or set `snapshots.bucket`. If the manifest had another name, pass --from s3://BUCKET.',
      });
    }
    this.#reader = reader;
    this.#cluster = cluster.name;
    this.#listed = from ? [from] : folders;
    this.#bucketNamed = memoize(
      (name) => new Bucket(reader, name, name === bucket ? bucketOwner : site.account, reader.aws),
    );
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
    if (snapshots.length === 0) await this.#pointToOtherFolders();
    return snapshots;
  }

  /** A rename leaves the snapshots in a folder whose name nobody can guess. */
  async #pointToOtherFolders(): Promise<void> {
    const listings = this.#listed.map(async ({ bucket }) => {
      // It is only a hint, and a policy may confine the caller to one folder.
      const versions = await this.#bucketNamed(bucket)
        .versions(ROOT)
        .catch(() => []);
      return foldersAmong(bucket, versions).map(urlOf);
    });
    const urls = (await Promise.all(listings)).flat();
    if (urls.length === 0) return;
    this.#reader.log.warn(
      `Other folders have snapshots. If one was that of ${this.#cluster} before a rename, pass it as --from: ${firstFew(urls, FOLDERS_NAMED)}`,
    );
  }

  /** The snapshot with this id, or else the newest that no restore has set aside. */
  async find(id?: string): Promise<Snapshot> {
    return this.pick(await this.list(), id);
  }

  /** As `find`, among snapshots that are already listed. */
  pick(snapshots: readonly Snapshot[], id?: string): Snapshot {
    const found = snapshots.find((one) => (id === undefined ? isRegular(one) : one.id === id));
    if (found) return found;
    throw new StewardError('no-snapshot', `${this.#cluster} has no snapshot${id ? ` "${id}"` : ''}`, {
      remedy: `Check the AWS account, the region and any --from, and run \`steward snapshot list ${this.#cluster}\`.`,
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
