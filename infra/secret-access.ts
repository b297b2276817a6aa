import type { IKey } from 'aws-cdk-lib/aws-kms';
import { ArnFormat, Stack, Token } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import type { FunctionDescription, Grant } from '../lib/deployment/description.ts';
import type { Manifest } from '../lib/manifest/cluster.ts';
import { inParameterStore, inSecretsManager, type Reference } from '../lib/values/references.ts';
import type { StewardProps } from './props.ts';

export const secretArn = (scope: Construct, name: string): string =>
  Stack.of(scope).formatArn({
    service: 'secretsmanager',
    resource: 'secret',
    resourceName: name,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });

/** How IAM names a secret that the manifest gives by its name, or by its ARN with or without the random suffix. */
export function resourcesOf(scope: Construct, secret: string): string[] {
  if (!secret.startsWith('arn:')) return [`${secretArn(scope, secret)}-??????`];
  // In `secret:nomad-server`, the last word may be the suffix or a part of the name.
  if (/-[a-z]{6}$/.test(secret)) return [secret, `${secret}-??????`];
  return [/-[a-zA-Z\d]{6}$/.test(secret) ? secret : `${secret}-??????`];
}

export const throughService = (
  scope: Construct,
  service: string,
  region = Stack.of(scope).region,
): Record<string, Record<string, string>> => ({
  StringEquals: { 'kms:ViaService': `${service}.${region}.amazonaws.com` },
});

/** The customer keys, by their region. If the stack's own is not known yet, a key that names one may be either. */
export function keysOf(
  scope: Construct,
  { encryptionKey, referencedKeys = [] }: StewardProps,
): Record<'local' | 'elsewhere', IKey[]> {
  const { region } = Stack.of(scope);
  const elsewhere = referencedKeys.filter(
    ({ env }) => !Token.isUnresolved(env.region) && env.region !== region,
  );
  const local = referencedKeys.filter((key) => Token.isUnresolved(region) || !elsewhere.includes(key));
  return { local: encryptionKey ? [encryptionKey, ...local] : local, elsewhere };
}

/** What a function reads: what it takes to call its clusters, and its own secrets. */
function referencesOf(description: FunctionDescription, manifest: Manifest): (Reference | undefined)[] {
  const forCalls = description.clusters(manifest).flatMap((cluster) => {
    const { tls, httpAuth, headers } = cluster;
    const credential = description.credential?.(cluster) ?? cluster.credential;
    return [credential, tls.ca, tls.cert, tls.key, httpAuth, ...Object.values(headers)];
  });
  return [...forCalls, ...(description.secrets?.(manifest) ?? [])];
}

/** The names and ARNs of the secrets that a function reads. */
export function secretsReadBy(description: FunctionDescription, manifest: Manifest): string[] {
  return [
    ...new Set(
      referencesOf(description, manifest)
        .filter(inSecretsManager)
        .map(({ secret }) => secret),
    ),
  ];
}

/** The grants that a function's description states, and those on the parameters that it reads. */
export const grantsOf = (
  description: FunctionDescription,
  ...[manifest, options]: Parameters<NonNullable<FunctionDescription['awsAccess']>>
): Grant[] => [
  ...(description.awsAccess?.(manifest, options) ?? []),
  ...referencesOf(description, manifest)
    .filter(inParameterStore)
    .map(({ parameter }) => ({ service: 'ssm', actions: ['GetParameter'], resource: parameter })),
];
