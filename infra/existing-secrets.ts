import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { Secret, type ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import {
  CustomResource,
  CustomResourceProvider,
  CustomResourceProviderRuntime,
  Duration,
  RemovalPolicy,
} from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { packagePath } from '../lib/core/package-root.ts';
import type { ExistingSecret } from '../lib/deployment/existing-secret.ts';
import type { Manifest } from '../lib/manifest/cluster.ts';
import { declaredTokens, type DeclaredToken } from '../lib/manifest/declared-tokens.ts';
import { suggest } from '../lib/values/spelling.ts';
import type { StewardProps } from './props.ts';
import { keysOf, secretArn, throughService } from './secret-access.ts';

const RESOURCE_TYPE = 'Custom::StewardExistingSecret';

export function* existingSecretFaults(manifest: Manifest, props: StewardProps): Generator<string> {
  const { existingSecrets = [], removalPolicy } = props;
  if (existingSecrets !== 'all' && !Array.isArray(existingSecrets)) {
    yield "`existingSecrets` must be 'all', or a list such as ['apps/ci'].";
    return;
  }
  const ids = declaredTokens(manifest).flatMap(({ id, isCredential }) => (isCredential ? [] : id));
  for (const id of existingSecrets === 'all' ? [] : existingSecrets)
    if (!ids.includes(id))
      yield `\`existingSecrets\` has "${id}", which is not among \`tokens\`. ${suggest(id, ids)}`;
  // A secret that leaves the template is treated as the template before this one says.
  if (existingSecrets.length > 0 && removalPolicy === RemovalPolicy.DESTROY)
    yield '`removalPolicy: DESTROY` would delete a secret that the stack has made and `existingSecrets` now names. Remove `removalPolicy` and deploy, and only then add `existingSecrets`.';
}

/** Whether a token's secret is there before the stack, and stays after it. A credential's always is. */
export const isExisting = ({ id, isCredential }: DeclaredToken, { existingSecrets }: StewardProps): boolean =>
  isCredential || existingSecrets === 'all' || Boolean(existingSecrets?.includes(id));

/**
 * Looks a secret up during the deployment, for its whole ARN. A schedule that named the secret any other way would be
 * replaced when a secret that the stack made joins `existingSecrets`, and removing the old one turns rotation off.
 */
export function findSecret(scope: Construct, name: string, rotator: string, props: StewardProps): ISecret {
  const serviceToken = CustomResourceProvider.getOrCreate(scope, RESOURCE_TYPE, {
    description: "Checks a token's secret that the stack does not make",
    runtime: CustomResourceProviderRuntime.NODEJS_24_X,
    codeDirectory: packagePath('dist', 'find-secret'),
    timeout: Duration.minutes(3),
    policyStatements: [
      { Effect: 'Allow', Action: 'secretsmanager:DescribeSecret', Resource: secretArn(scope, '*') },
    ],
  });
  const keys = keysOf(scope, props).local.map(({ keyArn }) => keyArn);
  const properties = { SecretName: name, Rotator: rotator, Keys: keys.join(' ') } satisfies ExistingSecret;
  const { ref: arn } = new CustomResource(scope, 'Existing', {
    resourceType: RESOURCE_TYPE,
    serviceToken,
    properties,
  });

  const secret = Secret.fromSecretCompleteArn(scope, 'Secret', arn);
  if (keys.length === 0) return secret;
  // Any of the keys may be its own, so a reader gets each, for this secret alone.
  const conditions = {
    StringEquals: {
      ...throughService(scope, 'secretsmanager').StringEquals,
      'kms:EncryptionContext:SecretARN': arn,
    },
  };
  const grantValue = secret.grantRead.bind(secret);
  secret.grantRead = (grantee: IGrantable, versionStages?: string[]): Grant =>
    grantValue(grantee, versionStages).combine(
      Grant.addToPrincipal({ grantee, actions: ['kms:Decrypt'], resourceArns: keys, conditions }),
    );
  return secret;
}
