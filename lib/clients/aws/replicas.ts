import type { DescribeSecretResponse } from '@aws-sdk/client-secrets-manager';

/** A copy of a secret that Secrets Manager keeps in another region or account. A write succeeds before it arrives there. */
export interface Replica {
  /** In words, such as `the replica of ci in eu-west-1`. */
  readonly name: string;
  /** It may still hold any earlier value. */
  readonly isBehind: boolean;
  /** Why it will not catch up by itself. */
  readonly fault: string | undefined;
}

export function replicasIn({
  Name,
  ReplicationStatus = [],
  CrossAccountReplicas = [],
}: DescribeSecretResponse): Replica[] {
  const all = [
    ...ReplicationStatus.map(({ Region, Status, StatusMessage }) => ({
      name: `the replica of ${Name} in ${Region}`,
      status: Status,
      reason: StatusMessage,
    })),
    ...CrossAccountReplicas.map((replica) => ({
      name: `the replica ${replica.ReplicaSecretARN}`,
      status: replica.ReplicationStatus,
      reason: replica.StatusMessage,
    })),
  ];
  return all
    .filter(({ status }) => status !== 'Detached')
    .map(({ name, status, reason = 'It gives no reason.' }) => ({
      name,
      isBehind: status !== 'InSync',
      fault: status === 'Failed' ? reason : undefined,
    }));
}
