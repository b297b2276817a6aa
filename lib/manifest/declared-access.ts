import type { NamedGrants } from '../access/marks.ts';
import type { AwsRole } from '../values/aws-roles.ts';
import type { Cluster, Manifest } from './cluster.ts';
import type { TokenRights } from './tokens.ts';

/** An entry of a cluster's `access`. Its `spec` is that of the longest token that it gives. */
export type DeclaredAccess = TokenRights & {
  /** `cluster/access` */
  readonly id: string;
  readonly key: string;
  readonly cluster: Cluster;
  readonly awsRoles: readonly AwsRole[];
  readonly owner?: string | undefined;
};

export function accessOf(cluster: Cluster | undefined): DeclaredAccess[] {
  if (!cluster) return [];
  const named = (key: string): Pick<DeclaredAccess, 'id' | 'key' | 'cluster'> => ({
    id: `${cluster.name}/${key}`,
    key,
    cluster,
  });
  if (cluster.type === 'nomad') {
    return Object.entries(cluster.access ?? {}).map(([key, { awsRoles, owner, maxTtl, ...rights }]) => ({
      ...named(key),
      awsRoles,
      owner,
      type: 'nomad',
      spec: { ...rights, expirationTtl: maxTtl },
    }));
  }
  return Object.entries(cluster.access ?? {}).map(([key, { awsRoles, owner, maxTtl, ...rights }]) => ({
    ...named(key),
    awsRoles,
    owner,
    type: 'consul',
    spec: {
      ...rights,
      description: '',
      expirationTtl: maxTtl,
      namespace: rights.namespace ?? cluster.namespace,
      partition: rights.partition ?? cluster.partition,
    },
  }));
}

/** Whoever may ask for a token gains by a change to its policies, even while they hold none. */
export const holdersOfAccess = (cluster: Cluster | undefined): NamedGrants[] =>
  accessOf(cluster).map(({ key, spec }) => ({ name: `access ${key}`, grants: spec }));

export const clustersWithAccess = ({ clusters }: Manifest): Cluster[] =>
  clusters.filter((cluster) => accessOf(cluster).length > 0);
