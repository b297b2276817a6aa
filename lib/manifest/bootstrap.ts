import { secretNameOf } from '../clients/aws/secret-arn.ts';
import { distinct } from '../core/group-by.ts';
import { ownSecretOf, type Cluster } from './cluster.ts';
import { credentialToken, isUnscheduled, type DeclaredToken } from './declared-tokens.ts';

/** The credentials that a deployment may have to make. Of clusters that share one, the first is bootstrapped. */
export function credentialsToBootstrap(clusters: readonly Cluster[]): DeclaredToken[] {
  const credentials = clusters.flatMap((cluster) => {
    const secret = cluster.type === 'nomad' && cluster.bootstrap && ownSecretOf(cluster.credential);
    return secret ? [credentialToken(cluster, secret)] : [];
  });
  return distinct(credentials, ({ secret }) => secretNameOf(secret));
}

/** Of those, the ones that Secrets Manager rotates. */
export const scheduledToBootstrap = (clusters: readonly Cluster[]): DeclaredToken[] =>
  credentialsToBootstrap(clusters).filter((token) => !isUnscheduled(token));

/** Whoever answers a bootstrap learns its token and is trusted from then on, so the server must prove who it is (B3). */
export function whyUnverified({ name, address, tls }: Cluster): string | undefined {
  const needs = `The cluster ${name} has \`bootstrap: true\`, which needs verified TLS.`;
  const otherwise = `or remove \`bootstrap\` and run \`steward init ${name} --bootstrap\`.`;
  if (tls.skipVerify) return `${needs} Give it \`tls.ca\` in place of \`tls.skipVerify\`, ${otherwise}`;
  if (address && !/^https:/i.test(address)) return `${needs} Give it an https address, ${otherwise}`;
  return undefined;
}
