import { parseSecretArn } from '../clients/aws/secret-arn.ts';
import type { Subject } from '../core/failure.ts';
import { inSecretsManager } from '../values/references.ts';
import type { Cluster, Manifest } from './cluster.ts';
import { DEFAULT_ROTATION } from './rotation.ts';
import type { ConsulToken, NomadToken } from './tokens.ts';

export const CREDENTIAL = 'credential';

/** A token under rotation: one from `tokens`, or a cluster's own credential. */
export interface DeclaredToken<Spec = NomadToken | ConsulToken> {
  /** `cluster/token` */
  readonly id: string;
  readonly key: string;
  readonly cluster: Cluster;
  /** The name or ARN of its secret. */
  readonly secret: string;
  readonly isCredential: boolean;
  readonly spec: Spec;
}

export const subjectOfToken = ({ cluster, id }: DeclaredToken): Subject => ({
  cluster: cluster.name,
  subject: id,
});

export const secretNameOf = (secret: string): string => parseSecretArn(secret)?.name ?? secret;

/** Steward's own credential: a management token, valid everywhere, that never expires (T6). */
export function credentialToken(cluster: Cluster, secret: string): DeclaredToken {
  const rotation = cluster.credentialRotation ?? DEFAULT_ROTATION;
  const lifecycle = { expirationTtl: 0, rotation, deliver: [], roles: [] };
  const identities = { serviceIdentities: [], nodeIdentities: [], templatedPolicies: [] };
  const spec: NomadToken | ConsulToken =
    cluster.type === 'nomad'
      ? { ...lifecycle, type: 'management', policies: [], global: true }
      : { ...lifecycle, ...identities, description: '', policies: ['global-management'], local: false };
  return { id: `${cluster.name}/${CREDENTIAL}`, key: CREDENTIAL, cluster, secret, isCredential: true, spec };
}

export function declaredTokens({ name, clusters }: Manifest): DeclaredToken[] {
  return clusters.flatMap((cluster) => {
    const tokens = Object.entries<NomadToken | ConsulToken>(cluster.tokens).map(
      ([key, spec]): DeclaredToken => {
        const id = `${cluster.name}/${key}`;
        return { id, key, cluster, secret: spec.secretName ?? `${name}/${id}`, isCredential: false, spec };
      },
    );
    const { credential, credentialRotation } = cluster;
    if (!credentialRotation || !inSecretsManager(credential)) return tokens;
    return [...tokens, credentialToken(cluster, credential.secret)];
  });
}
