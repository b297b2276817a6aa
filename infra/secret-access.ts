import { ArnFormat, Stack } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { parseSecretArn } from '../lib/clients/aws/secret-arn.ts';
import type { Cluster } from '../lib/manifest/cluster.ts';
import { inSecretsManager, type Reference } from '../lib/values/references.ts';
import type { Setting, StewardFunction } from './steward-function.ts';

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

export const throughSecretsManager = (scope: Construct): Record<string, Record<string, string>> => ({
  StringEquals: { 'kms:ViaService': `secretsmanager.${Stack.of(scope).region}.amazonaws.com` },
});

/** What it takes to call a cluster as `credential`. */
export const connectionTo = (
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

export function allowKeys(user: StewardFunction, { props }: Setting, action: string): void {
  const keys = [props.encryptionKey ?? [], props.referencedKeys ?? []].flat().map(({ keyArn }) => keyArn);
  user.allow([action], keys, throughSecretsManager(user));
}

export function allowReading(
  reader: StewardFunction,
  setting: Setting,
  references: readonly (Reference | undefined)[],
): void {
  const resources = secretsAmong(references).map((secret) => resourceOf(reader, secret));
  reader.allow(['secretsmanager:GetSecretValue'], resources);
  allowKeys(reader, setting, 'kms:Decrypt');
}
