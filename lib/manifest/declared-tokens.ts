import type * as z from 'zod';
import { parseSecretArn } from '../clients/aws/secret-arn.ts';
import type { Subject } from '../core/failure.ts';
import { inSecretsManager } from '../values/references.ts';
import { refuse } from '../values/text.ts';
import type { Cluster, Manifest, NomadCluster } from './cluster.ts';
import { DEFAULT_ROTATION } from './rotation.ts';
import type { ConsulToken, NomadToken, NomadVariable } from './tokens.ts';

/** A token's marker holds its secret's name, and Nomad gives a token's name 256 bytes. */
const LONGEST_SECRET_NAME = 100;
const CREDENTIAL = 'credential';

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

/** The cluster that holds a variable: the one it names, else the token's own, else the only Nomad cluster. */
export function clusterOfVariable(
  manifest: Manifest,
  token: DeclaredToken,
  variable: NomadVariable,
): NomadCluster | undefined {
  const nomads = manifest.clusters.filter((cluster) => cluster.type === 'nomad');
  const named = nomads.find(({ name }) => name === (variable.cluster ?? token.cluster.name));
  return named ?? (!variable.cluster && nomads.length === 1 ? nomads[0] : undefined);
}

/** Refuses tokens that would overwrite one another, or the credential that mints them. */
export function checkDeclaredTokens(manifest: Manifest, context: z.RefinementCtx): void {
  const writers = new Map<string, string>();
  for (const token of declaredTokens(manifest)) {
    const { cluster, isCredential } = token;
    const fault = (message: string, ...path: PropertyKey[]): void =>
      refuse(
        context,
        message,
        'clusters',
        cluster.name,
        ...(isCredential ? [] : ['tokens']),
        token.key,
        ...path,
      );
    const claim = (place: string, ...path: PropertyKey[]): void => {
      if (writers.has(place))
        fault(`writes to ${place}, as ${writers.get(place)} does. Give each its own.`, ...path);
      writers.set(place, token.id);
    };

    const secret = secretNameOf(token.secret);
    claim(`the secret ${secret}`);
    if (secret.length > LONGEST_SECRET_NAME) {
      fault(`has a secret name of over ${LONGEST_SECRET_NAME} characters. Choose a shorter one.`);
    }
    if (isCredential) continue;
    if (token.key === CREDENTIAL)
      fault("has the name that stands for the cluster's own credential. Rename it.");
    else if (inSecretsManager(cluster.credential) && secretNameOf(cluster.credential.secret) === secret) {
      fault("would overwrite the cluster's credential. Use `credentialRotation` to rotate that.");
    }
    token.spec.deliver.forEach(({ nomadVariable: variable }, index) => {
      const target = clusterOfVariable(manifest, token, variable);
      const { namespace, path, item } = variable;
      if (target) claim(`item ${item} of ${path} in ${target.name}/${namespace}`, 'deliver', index);
      else fault('must name a Nomad cluster of this manifest.', 'deliver', index, 'nomadVariable', 'cluster');
    });
  }
}
