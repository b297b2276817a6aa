// How the CLI finds a cluster's snapshots with AWS access alone. The function is told where they go.

import { whereAmI } from '../clients/aws/sts.ts';
import { StewardError } from '../core/errors.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import { bucketsPath, ROOT, type Folder, type Site } from './layout.ts';
import { SnapshotStore } from './store.ts';

export async function findSite(reader: Reader, clusters: readonly Cluster[]): Promise<Site> {
  const needsStack = clusters.some(({ snapshots }) => !snapshots?.bucket);
  const [home, stackBuckets] = await Promise.all([
    whereAmI(reader, reader.aws),
    needsStack ? reader.parameters.valuesUnder(bucketsPath(reader.manifest.name)) : [],
  ]);
  return { ...home, stackBuckets };
}

/** A bucket alone is the way to learn its folders. */
function parseFolder(url: string): Folder {
  const [, bucket, path] = /^s3:\/\/([^/]+)\/?(.*?)\/?$/.exec(url) ?? [];
  if (bucket) return { bucket, prefix: path ? `${path}/` : ROOT };
  throw new StewardError('usage', '--from takes the folder of some snapshots, as s3://BUCKET/FOLDER.');
}

/** `from` is the URL of a folder to read in place of the cluster's own, such as the one that it had before a rename. */
export async function openStore(reader: Reader, cluster: Cluster, from?: string): Promise<SnapshotStore> {
  const folder = from === undefined ? undefined : parseFolder(from);
  return new SnapshotStore(reader, cluster, await findSite(reader, [cluster]), folder);
}
