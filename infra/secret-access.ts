import { ArnFormat, Stack } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { parseSecretArn } from '../lib/clients/aws/secret-arn.ts';
import type { Grant } from '../lib/deployment/description.ts';
import type { Cluster } from '../lib/manifest/cluster.ts';
import { inSecretsManager, type Reference } from '../lib/values/references.ts';

export const secretArn = (scope: Construct, name: string): string =>
  Stack.of(scope).formatArn({
    service: 'secretsmanager',
    resource: 'secret',
    resourceName: name,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });

/** How IAM names a secret that the manifest gives by its name, or by its ARN with or without the random suffix. */
export function resourceOf(scope: Construct, secret: string): string {
  if (parseSecretArn(secret)) return secret;
  return `${secret.startsWith('arn:') ? secret : secretArn(scope, secret)}-??????`;
}

export function arnOf(scope: Construct, { service, resource }: Grant): string {
  if (service === 'secretsmanager') return resourceOf(scope, resource);
  if (resource.startsWith('arn:')) return resource;
  const path = service === 'ssm' ? resource.replace(/^\/?/, 'parameter/') : resource;
  return Stack.of(scope).formatArn({ service, resource: path });
}

export const throughService = (
  scope: Construct,
  service: string,
): Record<string, Record<string, string>> => ({
  StringEquals: { 'kms:ViaService': `${service}.${Stack.of(scope).region}.amazonaws.com` },
});

/** What a service asks of a customer key, in the name of whoever calls these. An advanced parameter takes a data key. */
const KEY_ACTIONS = new Map([
  ['secretsmanager:PutSecretValue', ['kms:GenerateDataKey']],
  ['ssm:GetParameter', ['kms:Decrypt']],
  ['ssm:PutParameter', ['kms:Encrypt', 'kms:GenerateDataKey']],
]);

export const keyActionsFor = ({ service, actions }: Grant): string[] =>
  actions.flatMap((action) => KEY_ACTIONS.get(`${service}:${action}`) ?? []);

/** The values that it takes to call a cluster as `credential`. */
export const connectionSecrets = (
  cluster: Cluster,
  credential = cluster.credential,
): (Reference | undefined)[] => [
  credential,
  cluster.tls.ca,
  cluster.tls.cert,
  cluster.tls.key,
  cluster.httpAuth,
  ...Object.values(cluster.headers),
];

/** The distinct names and ARNs of those that are in Secrets Manager. */
export const secretsAmong = (references: readonly (Reference | undefined)[]): string[] => [
  ...new Set(references.filter(inSecretsManager).map(({ secret }) => secret)),
];
