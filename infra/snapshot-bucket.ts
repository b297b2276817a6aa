import { Key } from 'aws-cdk-lib/aws-kms';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import { Duration, RemovalPolicy, Validations } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { bucketsPath } from '../lib/snapshots/layout.ts';
import type { StewardProps } from './props.ts';
import { throughService } from './secret-access.ts';
import { keyActionsFor } from './services.ts';
import type { StewardFunction } from './steward-function.ts';

/**
 * The bucket for clusters that name none, which outlives a rollback and the stack. CloudFormation names it, so it
 * blocks no later deployment and nobody can take its name first. The CLI finds it by a parameter that stays with it.
 */
export class SnapshotBucket extends Construct {
  readonly name: string;
  readonly #ownKey: Key | undefined;

  constructor(scope: Construct, steward: string, { encryptionKey }: StewardProps) {
    super(scope, 'Snapshots');
    // Under S3's own key, whoever may read buckets, as with `ReadOnlyAccess`, could read every token.
    this.#ownKey = encryptionKey
      ? undefined
      : new Key(this, 'Key', {
          description: `Encrypts the snapshots of the Steward manifest ${steward}. They are lost with it.`,
          enableKeyRotation: true,
          removalPolicy: RemovalPolicy.RETAIN,
        });
    const bucket = new Bucket(this, 'Bucket', {
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      versioned: true,
      encryption: BucketEncryption.KMS,
      encryptionKey: encryptionKey ?? this.#ownKey,
      bucketKeyEnabled: true,
      // No rule expires objects, since one would not spare the newest.
      lifecycleRules: [{ abortIncompleteMultipartUploadAfter: Duration.days(1) }],
      removalPolicy: RemovalPolicy.RETAIN,
    });
    bucket.policy?.applyRemovalPolicy(RemovalPolicy.RETAIN);
    Validations.of(bucket).acknowledge({
      id: 'AwsSolutions-S1',
      reason:
        "Access logs need a second bucket. CloudTrail's data events record reads, or use a bucket of your own.",
    });
    this.name = bucket.bucketName;

    new CfnParameter(this, 'Parameter', {
      name: `${bucketsPath(steward)}/${this.name}`,
      type: 'String',
      value: this.name,
      description: 'Tells the CLI of Steward about a bucket of snapshots. Delete it only with that bucket.',
    }).applyRemovalPolicy(RemovalPolicy.RETAIN);
  }

  /** The function's own description grants the rest, and the keys that the user gave. */
  admit(saver: StewardFunction): void {
    saver.prerequisites.add(this);
    if (!this.#ownKey) return;
    const actions = keyActionsFor({ service: 's3', actions: ['PutObject'], resource: this.name });
    saver.allow(actions, [this.#ownKey.keyArn], throughService(this, 's3'));
  }
}
