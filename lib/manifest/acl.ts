import { referencesIn } from '../kinds/acl-references.ts';
import { inSecretsManager, type SecretSource } from '../values/references.ts';
import type { Cluster, ConsulCluster, NomadCluster } from './cluster.ts';

function declarationsOf(cluster: Cluster): object[] {
  const nomadOnly = cluster.type === 'nomad' ? [cluster.namespaces, cluster.nodePools] : [];
  return [...nomadOnly, cluster.policies, cluster.roles, cluster.authMethods].flatMap(Object.values<object>);
}

/** Whether a sync has anything to do with a cluster. With `prune`, declaring nothing is a declaration too. */
export const hasAcl = (cluster: Cluster): boolean => cluster.prune || declarationsOf(cluster).length > 0;

/** What a cluster's ACL objects read from Secrets Manager. */
export const aclSecrets = (cluster: Cluster): SecretSource[] =>
  declarationsOf(cluster)
    .flatMap(referencesIn)
    .map(({ reference }) => reference)
    .filter(inSecretsManager);

type AuthMethod = (NomadCluster | ConsulCluster)['authMethods'][string];

function risksOf(method: AuthMethod): string[] {
  const risks: string[] = [];
  if (method.bindingRules?.some(({ bindType, selector }) => bindType === 'management' && !selector.trim()))
    risks.push('has a management rule with no selector: everyone who can log in gets full control.');
  if (method.type !== 'JWT' && method.type !== 'jwt') return risks;

  const { boundIssuer, boundAudiences, jwksUrl = '', claimMappings } = method.config;
  if (boundIssuer.length + boundAudiences.length === 0)
    risks.push('has neither `boundIssuer` nor `boundAudiences`: it accepts any JWT that its keys signed.');
  const trustsNomad =
    /(nomad|:4646).*\/\.well-known\/jwks\.json$/.test(jwksUrl) ||
    boundAudiences.includes('consul.io') ||
    Object.keys(claimMappings).some((claim) => claim.startsWith('nomad_'));
  if (method.type === 'jwt' && method.maxTokenTtl && trustsNomad)
    risks.push(
      "trusts Nomad and has `maxTokenTtl`: workloads' tokens will expire while they run. Remove it.",
    );
  return risks;
}

/** What is valid in a cluster's ACL objects, and seldom meant. */
export function aclWarnings(cluster: Cluster): string[] {
  const warnings = Object.entries<AuthMethod>(cluster.authMethods).flatMap(([name, method]) =>
    risksOf(method).map((risk) => `auth method ${name} ${risk}`),
  );
  if (cluster.type === 'nomad' && 'anonymous' in cluster.policies)
    warnings.push('policy anonymous applies to every caller that has no token.');
  return warnings.map((warning) => `${cluster.name}: ${warning}`);
}
