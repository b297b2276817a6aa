import type { Subject } from '../core/failure.ts';
import { inSecretsManager } from '../values/references.ts';
import { ownSecretOf, type Cluster, type ConsulCluster, type Manifest } from './cluster.ts';
import { CREDENTIAL_ROTATION, NO_ROTATION } from './rotation.ts';
import type { ConsulToken, NomadToken } from './tokens.ts';

export const CREDENTIAL = 'credential';

interface TokenIdentity {
  /** `cluster/token` */
  readonly id: string;
  readonly key: string;
  readonly cluster: Cluster;
  /** The name or ARN of its secret. */
  readonly secret: string;
  readonly isCredential: boolean;
}

/** A token under rotation: one from `tokens`, or a cluster's own credential. */
export type DeclaredToken = TokenIdentity &
  (
    | { readonly type: 'nomad'; readonly spec: NomadToken }
    | { readonly type: 'consul'; readonly spec: ConsulToken }
  );

export const subjectOfToken = ({ cluster, id }: DeclaredToken): Subject => ({
  cluster: cluster.name,
  subject: id,
});

/** Steward's own credential: a management token, valid everywhere, that never expires (T6). */
export function credentialToken(cluster: Cluster, secret: string): DeclaredToken {
  const { credentialRotation = CREDENTIAL_ROTATION } = cluster;
  const rotation = credentialRotation === 'never' ? NO_ROTATION : credentialRotation;
  const lifecycle = { expirationTtl: 0, rotation, deliver: [], roles: [] };
  const token = { id: `${cluster.name}/${CREDENTIAL}`, key: CREDENTIAL, cluster, secret, isCredential: true };
  if (cluster.type === 'nomad') {
    const spec: NomadToken = { ...lifecycle, type: 'management', policies: [], global: true };
    return { ...token, type: 'nomad', spec };
  }
  const identities = { serviceIdentities: [], nodeIdentities: [], templatedPolicies: [] };
  const spec = {
    ...lifecycle,
    ...identities,
    description: '',
    policies: ['global-management'],
    local: false,
    // Only there does that policy exist.
    namespace: cluster.namespace && 'default',
    partition: cluster.partition && 'default',
  };
  return { ...token, type: 'consul', spec };
}

const placedIn = (cluster: ConsulCluster, spec: ConsulToken): ConsulToken => ({
  ...spec,
  namespace: spec.namespace ?? cluster.namespace,
  partition: spec.partition ?? cluster.partition,
});

const schedulesCredential = ({ credentialRotation }: Cluster): boolean =>
  typeof credentialRotation === 'object';

/** Whether a token is a credential that Secrets Manager has no schedule for. */
export const isUnscheduled = ({ isCredential, cluster }: DeclaredToken): boolean =>
  isCredential && !schedulesCredential(cluster);

export function declaredTokens({ name, clusters }: Manifest): DeclaredToken[] {
  return clusters.flatMap((cluster): DeclaredToken[] => {
    function declare<Spec extends NomadToken | ConsulToken>([key, spec]: [string, Spec]): TokenIdentity & {
      spec: Spec;
    } {
      const id = `${cluster.name}/${key}`;
      return { id, key, cluster, secret: spec.secretName ?? `${name}/${id}`, isCredential: false, spec };
    }
    const tokens: DeclaredToken[] =
      cluster.type === 'nomad'
        ? Object.entries(cluster.tokens).map((entry) => ({ type: 'nomad', ...declare(entry) }))
        : Object.entries(cluster.tokens).map(([key, spec]) => ({
            type: 'consul',
            ...declare([key, placedIn(cluster, spec)]),
          }));
    const { credential } = cluster;
    if (!schedulesCredential(cluster) || !inSecretsManager(credential)) return tokens;
    return [...tokens, credentialToken(cluster, credential.secret)];
  });
}

/** The credentials that have a secret of their own and no schedule, which `declaredTokens` leaves out: they may be a person's. */
export const unscheduledCredentials = ({ clusters }: Manifest): DeclaredToken[] =>
  clusters.flatMap((cluster) => {
    const secret = ownSecretOf(cluster.credential);
    return secret && !schedulesCredential(cluster) ? [credentialToken(cluster, secret)] : [];
  });
