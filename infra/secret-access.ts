import { ArnFormat, Stack, Token } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { StewardError } from '../lib/core/errors.ts';
import type { FunctionDescription, Grant } from '../lib/deployment/description.ts';
import type { Manifest } from '../lib/manifest/cluster.ts';
import { inSecretsManager } from '../lib/values/references.ts';

export const secretArn = (scope: Construct, name: string): string =>
  Stack.of(scope).formatArn({
    service: 'secretsmanager',
    resource: 'secret',
    resourceName: name,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });

/** A function calls Secrets Manager in its own region alone. */
function requireSameRegion(scope: Construct, arn: string): void {
  const { region } = Stack.of(scope);
  if (Token.isUnresolved(region) || arn.split(':')[3] === region) return;
  throw new StewardError('undeployable', `The secret ${arn} is not in the stack's region`, {
    remedy: `Replicate it to ${region}, and name the replica.`,
  });
}

/** How IAM names a secret that the manifest gives by its name, or by its ARN with or without the random suffix. */
export function resourcesOf(scope: Construct, secret: string): string[] {
  if (!secret.startsWith('arn:')) return [`${secretArn(scope, secret)}-??????`];
  requireSameRegion(scope, secret);
  // In `secret:nomad-server`, the last word may be the suffix or a part of the name.
  if (/-[a-z]{6}$/.test(secret)) return [secret, `${secret}-??????`];
  return [/-[a-zA-Z\d]{6}$/.test(secret) ? secret : `${secret}-??????`];
}

export function arnsOf(scope: Construct, { service, resource }: Grant): string[] {
  if (service === 'secretsmanager') return resourcesOf(scope, resource);
  if (resource === '*' || resource.startsWith('arn:')) return [resource];
  const path = service === 'ssm' ? resource.replace(/^\/?/, 'parameter/') : resource;
  return [Stack.of(scope).formatArn({ service, resource: path })];
}

export const throughService = (
  scope: Construct,
  service: string,
): Record<string, Record<string, string>> => ({
  StringEquals: { 'kms:ViaService': `${service}.${Stack.of(scope).region}.amazonaws.com` },
});

/** The KMS actions that each call needs on a customer key. An advanced parameter is encrypted with a data key. */
const KEY_ACTIONS = new Map([
  ['secretsmanager:PutSecretValue', ['kms:GenerateDataKey']],
  ['ssm:GetParameter', ['kms:Decrypt']],
  ['ssm:PutParameter', ['kms:Encrypt', 'kms:GenerateDataKey']],
]);

export const keyActionsFor = ({ service, actions }: Grant): string[] =>
  actions.flatMap((action) => KEY_ACTIONS.get(`${service}:${action}`) ?? []);

/** The names and ARNs of the secrets that a function reads: those that it takes to call its clusters, and its own. */
export function secretsReadBy(description: FunctionDescription, manifest: Manifest): string[] {
  const forCalls = description.clusters(manifest).flatMap((cluster) => {
    const { tls, httpAuth, headers } = cluster;
    const credential = description.credential?.(cluster) ?? cluster.credential;
    return [credential, tls.ca, tls.cert, tls.key, httpAuth, ...Object.values(headers)];
  });
  const references = [...forCalls, ...(description.secrets?.(manifest) ?? [])];
  return [...new Set(references.filter(inSecretsManager).map(({ secret }) => secret))];
}
