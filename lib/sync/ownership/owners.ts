import { isDeepStrictEqual } from 'node:util';
import type { Claim } from '../../kinds/collection.ts';
import type { Cluster, Manifest } from '../../manifest/cluster.ts';
import type { FieldChange } from '../../reconcile/plan.ts';

/** One cluster of one manifest. Two entries of a manifest may reach the same objects, as datacenters do. */
export interface Owner {
  readonly manifest: Manifest;
  readonly cluster: Cluster;
  /** As claims have it: `manifest/cluster`. */
  readonly owner: string;
}

export const isOurs = ({ owner }: Owner, object: Partial<Claim>): boolean => object.owner === owner;

/** An owner with our manifest's name and a cluster key that no longer exists is us, before a rename. */
export function otherOwnerOf(
  { manifest, cluster }: Owner,
  { owner }: Partial<Claim> = {},
): string | undefined {
  const [manifestName, clusterName] = owner?.split('/') ?? [];
  const isOtherCluster =
    clusterName !== cluster.name && manifest.clusters.some(({ name }) => name === clusterName);
  return manifestName !== manifest.name || isOtherCluster ? owner : undefined;
}

/** What a plan shows of an adoption. A write to the object shows its parts as its fields. */
export function claimChanges(
  was: Partial<Claim>,
  { owner, parts }: Claim,
  isWritten: boolean,
): FieldChange[] {
  if (was.owner !== owner) return [{ field: 'owner', before: was.owner, after: owner }];
  if (isWritten || isDeepStrictEqual(was.parts, parts)) return [];
  return [{ field: 'ownedItems', before: was.parts, after: parts }];
}
