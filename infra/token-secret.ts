import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { RemovalPolicy, SecretValue, Tags, Validations } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { PLACEHOLDER } from '../lib/values/stored-token.ts';
import { throughService } from './secret-access.ts';

/** Marks a manifest's secrets, so that one grant covers them whatever their names and number. */
export const OWNER_TAG = 'steward:manifest';

interface TokenSecretProps {
  readonly secretName: string;
  readonly steward: string;
  readonly encryptionKey: IKey | undefined;
  readonly removalPolicy: RemovalPolicy | undefined;
}

/** A token's secret. Nothing in it follows the declaration, so no change to that can touch the value. */
export class TokenSecret extends Secret {
  constructor(scope: Construct, id: string, { steward, removalPolicy, ...props }: TokenSecretProps) {
    super(scope, id, {
      ...props,
      description: 'An ACL token, rotated by Steward. Read its secret_id field.',
      secretStringValue: SecretValue.unsafePlainText(PLACEHOLDER),
      // A secret that outlived a failed first deployment would hold its name against the next.
      removalPolicy: removalPolicy ?? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    });
    Tags.of(this).add(OWNER_TAG, steward);
  }

  /** The CDK would name the reader in the key's policy, which makes a cycle when the key has a stack of its own. */
  override grantRead(grantee: IGrantable, versionStages?: string[]): Grant {
    const read = super.grantRead(grantee, versionStages);
    if (!this.encryptionKey) return read;
    // The CDK writes the secret's own policy only for a reader that IAM alone cannot admit.
    if (read.resourceStatements.length > 0) {
      Validations.of(this).addWarning(
        'nomad-steward:key-policy',
        "A reader in another account cannot decrypt this secret until the key's policy allows it, and Steward never edits that policy. Call `key.grantDecrypt(new ViaServicePrincipal('secretsmanager.REGION.amazonaws.com', reader))`.",
      );
    }
    return read.combine(
      Grant.addToPrincipal({
        grantee,
        actions: ['kms:Decrypt'],
        resourceArns: [this.encryptionKey.keyArn],
        conditions: throughService(this, 'secretsmanager'),
      }),
    );
  }
}
