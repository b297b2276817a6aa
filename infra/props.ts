import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Duration, RemovalPolicy } from 'aws-cdk-lib/core';
import type { StewardManifest } from '../lib/manifest/schema.ts';

/** A service that the functions may call, as IAM names it. */
export type EndpointService = 'secretsmanager' | 'events' | 'autoscaling' | 'ssm' | 'sqs' | 'sts' | 's3';

export interface StewardProps {
  /** The path of a manifest, or the manifest itself. It is read at synthesis, so it cannot hold CDK tokens. */
  readonly manifest:
    | string
    | StewardManifest
    | { readonly extends: string | readonly string[]; readonly [key: string]: unknown };

  /**
   * Addresses by cluster name, which may be known only at deploy time. They win over the manifest's.
   * @default - the manifest's addresses
   */
  readonly addresses?: Readonly<Record<string, string>>;

  /**
   * The VPC to run the functions in.
   * @default - none, so the clusters must be reachable from the internet
   */
  readonly vpc?: IVpc;

  /**
   * The functions' subnets. They need a route to the clusters, and NAT or `vpcEndpoints`.
   * @default - the VPC's private subnets
   */
  readonly vpcSubnets?: SubnetSelection;

  /**
   * The functions' security groups.
   * @default - a new one that allows all outbound traffic
   */
  readonly securityGroups?: readonly ISecurityGroup[];

  /**
   * Adds endpoints for Secrets Manager and EventBridge, for a VPC that has neither them nor NAT, and for any other
   * service that the manifest has the functions call. A list adds only those, for a VPC that has the others.
   * @default false
   */
  readonly vpcEndpoints?: boolean | readonly EndpointService[];

  /**
   * The tokens, as `cluster/token`, whose secrets are there already, as after `steward apply --create` or an earlier
   * stack. The stack schedules those secrets, and never makes or deletes them. Keep a token here while it is declared.
   * @default - none, so the stack makes each secret, and fails on one that exists
   */
  readonly existingSecrets?: readonly string[] | 'all';

  /**
   * Encrypts the tokens' secrets and the stack's snapshots. Give the key itself, and not an alias. Its policy must let
   * IAM grant its use, as the default one does.
   * @default - the account's aws/secretsmanager key
   */
  readonly encryptionKey?: IKey;

  /**
   * Other customer keys that encrypt secrets, parameters or buckets which the manifest refers to, or their replicas in
   * other regions.
   * @default - none
   */
  readonly referencedKeys?: readonly IKey[];

  /**
   * Where Steward publishes its events, and takes volume requests from.
   * @default - the account's default bus
   */
  readonly eventBus?: IEventBus;

  /**
   * The Auto Scaling groups whose launches and terminations bring volumes up to date. If the manifest has `nodes`,
   * each also gets a lifecycle hook, which holds an instance until its node is drained.
   * @default - none
   */
  readonly autoScalingGroupNames?: readonly string[];

  /**
   * Brings volumes up to date, and purges nodes, for every EC2 instance of the account and region.
   * @default false
   */
  readonly ec2StateChanges?: boolean;

  /**
   * Drains a node when EC2 warns that it will interrupt its Spot Instance. The manifest must have `nodes`.
   * @default false
   */
  readonly spotInterruptions?: boolean;

  /**
   * The time between scheduled sweeps, syncs and volume runs: whole minutes, from 1 to 60.
   * @default Duration.minutes(15)
   */
  readonly runEvery?: Duration;

  /**
   * Has a deployment that changes the manifest wait for the sync and for working tokens, and fail without them. Turn
   * it off to deploy while a cluster is down or not yet up.
   * @default true
   */
  readonly waitForClusters?: boolean;

  /**
   * Adds the alarms that the runbook describes.
   * @default true
   */
  readonly alarms?: boolean;

  /**
   * The topic that alarms notify. Its policy must let CloudWatch publish.
   * @default - a new topic, with no subscriber
   */
  readonly alarmTopic?: ITopic;

  /**
   * Adds a CloudWatch dashboard.
   * @default true
   */
  readonly dashboard?: boolean;

  /**
   * How long the functions' logs are kept.
   * @default RetentionDays.THREE_MONTHS
   */
  readonly logRetention?: RetentionDays;

  /**
   * What becomes of secrets and logs that leave the stack. `DESTROY` deletes a secret with no recovery window.
   * @default - they are kept, except for the secrets of a deployment that rolls back
   */
  readonly removalPolicy?: RemovalPolicy;
}
