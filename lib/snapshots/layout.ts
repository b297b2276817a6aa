// Format 1 of a cluster's folder in a bucket. Each snapshot is two objects:
//
//     steward/<account>/<region>/<manifest>/<cluster>.<tag>/<id>.snap                   the product's own file
//     steward/<account>/<region>/<manifest>/<cluster>.<tag>/<id>.<reason>.<index>.json  a credential that works in it
//
// The function may list what it wrote and may not read it, so all that retention goes by is in the keys.

import type { ObjectVersion } from '../clients/aws/bucket.ts';
import { secretNameOf } from '../clients/aws/secret-arn.ts';
import { digest } from '../core/digest.ts';
import { distinct, groupBy } from '../core/group-by.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { inParameterStore, inSecretsManager } from '../values/references.ts';

/** Why a snapshot was saved. */
export type Reason = 'scheduled' | 'manual' | 'before-restore' | 'after-restore';

export interface Snapshot {
  /** When it was taken, in UTC and to the millisecond: `20261230-011322-123`. Ids sort as their times do. */
  readonly id: string;
  readonly time: string;
  /** A `Reason`, or one that a later release adds. */
  readonly reason: string;
  /** The Raft index of the last write that it holds. */
  readonly index: number;
  readonly bytes: number;
  readonly bucket: string;
  readonly key: string;
}

/** Where Steward runs. */
export interface Site {
  readonly account: string;
  readonly region: string;
  /** Those that stacks have made for the manifest, newest first. A stack that is deleted leaves its bucket. */
  readonly stackBuckets: readonly string[];
}

export interface Folder {
  readonly bucket: string;
  /** It ends with a slash. */
  readonly prefix: string;
}

/** Every folder is under this one. */
export const ROOT = 'steward/';

const ID = /^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)-(\d{3})$/;
const FILE = /^(\d{8}-\d{6}-\d{3})\.(?:snap|([a-z-]+)\.(\d+)\.json)$/;

/** Under it, a parameter names each bucket that a stack has made for the manifest. */
export const bucketsPath = (steward: string): string => `/steward/${steward}/snapshot-buckets`;

/** A deployed cluster always has its credential in AWS, and may not know its address until it is deployed. */
function identityOf({ credential, address = '' }: Cluster): string {
  if (inSecretsManager(credential)) return secretNameOf(credential.secret);
  return inParameterStore(credential) ? credential.parameter : address;
}

/** Manifests of one name that share a bucket differ in their account, their region or their credential's secret. */
export function prefixOf({ account, region }: Site, steward: string, cluster: Cluster): string {
  return `${ROOT}${account}/${region}/${steward}/${cluster.name}.${digest(identityOf(cluster), 8)}/`;
}

export const idAt = (time: number): string =>
  new Date(time).toISOString().replaceAll(/[-:Z]/g, '').replaceAll(/[T.]/g, '-');

export const timeOf = (id: string): string => id.replace(ID, '$1-$2-$3T$4:$5:$6.$7Z');

export const archiveKeyOf = ({ prefix }: Folder, id: string): string => `${prefix}${id}.snap`;

export const urlOf = ({ bucket, prefix }: Folder): string => `s3://${bucket}/${prefix}`;

export const folderOf = ({ bucket, key }: Pick<Snapshot, 'bucket' | 'key'>): Folder => ({
  bucket,
  prefix: key.slice(0, key.lastIndexOf('/') + 1),
});

export const isArchive = (key: string): boolean => key.endsWith('.snap');

export const credentialKeyOf = ({ key, reason, index }: Pick<Snapshot, 'key' | 'reason' | 'index'>): string =>
  key.replace(/snap$/, `${reason}.${index}.json`);

function parseKey(
  { prefix }: Folder,
  key: string,
): { id: string; reason?: string; index: number } | undefined {
  const [, id, reason, index] = FILE.exec(key.slice(prefix.length)) ?? [];
  return id && Date.parse(timeOf(id)) > 0 ? { id, reason, index: Number(index) } : undefined;
}

/** Nothing, for a key that Steward would not have written. */
export const idIn = (folder: Folder, key: string): string | undefined => parseKey(folder, key)?.id;

/** All that one save left in a folder. */
export interface Entry {
  readonly id: string;
  readonly bucket: string;
  /** Absent if the save did not finish, or if one of its objects has been deleted since. */
  readonly snapshot: Snapshot | undefined;
  readonly versions: readonly ObjectVersion[];
}

function snapshotOf(folder: Folder, id: string, versions: readonly ObjectVersion[]): Snapshot | undefined {
  const current = versions.filter(({ isCurrent }) => isCurrent);
  const archive = current.find(({ key }) => isArchive(key));
  const { reason, index = 0 } =
    current.map(({ key }) => parseKey(folder, key)).find((one) => one?.reason) ?? {};
  if (!archive || !reason) return undefined;
  return {
    id,
    time: timeOf(id),
    reason,
    index,
    bytes: archive.bytes,
    bucket: folder.bucket,
    key: archive.key,
  };
}

export const newestFirst = (a: { id: string }, b: { id: string }): number => b.id.localeCompare(a.id);

export function entriesOf(folder: Folder, versions: readonly ObjectVersion[]): Entry[] {
  const byId = groupBy(versions, ({ key }) => idIn(folder, key) ?? '');
  byId.delete('');
  return [...byId].map(([id, own]) => ({
    id,
    bucket: folder.bucket,
    snapshot: snapshotOf(folder, id, own),
    versions: own,
  }));
}

/** The folders in which these objects include an archive. */
export function foldersAmong(bucket: string, versions: readonly ObjectVersion[]): Folder[] {
  const archives = versions.filter(({ key, isCurrent }) => isCurrent && isArchive(key));
  const prefixes = distinct(archives.map(({ key }) => folderOf({ bucket, key }).prefix));
  return prefixes.map((prefix) => ({ bucket, prefix }));
}

/** What a restore saves first is the state that somebody wanted to leave, so it is never "the newest". */
export const isRegular = ({ reason }: Snapshot): boolean => reason !== 'before-restore';
