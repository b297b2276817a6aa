// All that the construct knows of each AWS service that a function may call. A new one is added here alone.

import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Aws, Stack } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import type { Grant } from '../lib/deployment/description.ts';
import type { EndpointService } from './props.ts';
import { resourcesOf } from './secret-access.ts';

export interface Service {
  /** A construct id, and the kind of endpoint that reaches the service from a VPC. */
  readonly endpoint: readonly [string, ec2.InterfaceVpcEndpointAwsService | ec2.GatewayVpcEndpointAwsService];
  /** How IAM names a grant's resource, unless that follows the account in an ARN. */
  readonly arnsOf?: (scope: Construct, resource: string) => string[];
  /** The KMS actions that each call needs on a customer key. */
  readonly keyActions?: Readonly<Record<string, readonly string[]>>;
  /** For cdk-nag: why a grant has a wildcard. */
  readonly wildcard?: string;
}

const { AUTOSCALING, EVENTBRIDGE, SECRETS_MANAGER, SQS, SSM, STS } = ec2.InterfaceVpcEndpointAwsService;

const arnIn = (scope: Construct, service: string, resource: string, account?: string): string[] => [
  resource.startsWith('arn:') ? resource : Stack.of(scope).formatArn({ service, account, resource }),
];

function arnsOfParameter(scope: Construct, name: string): string[] {
  const path = name.replace(/^(?!arn:)\/?/, 'parameter/');
  // The parameters that AWS publishes belong to no account.
  return arnIn(scope, 'ssm', path, path.startsWith('parameter/aws/') ? '' : undefined);
}

/** By the name that IAM gives each. */
export const SERVICES: ReadonlyMap<string, Service> = new Map(
  Object.entries<Service>({
    secretsmanager: {
      endpoint: ['SecretsManager', SECRETS_MANAGER],
      arnsOf: resourcesOf,
      keyActions: { PutSecretValue: ['kms:GenerateDataKey'] },
    },
    events: { endpoint: ['EventBridge', EVENTBRIDGE] },
    autoscaling: { endpoint: ['autoscaling', AUTOSCALING] },
    ssm: {
      endpoint: ['ssm', SSM],
      arnsOf: arnsOfParameter,
      // An advanced parameter is encrypted with a data key.
      keyActions: { GetParameter: ['kms:Decrypt'], PutParameter: ['kms:Encrypt', 'kms:GenerateDataKey'] },
    },
    sqs: { endpoint: ['sqs', SQS] },
    sts: { endpoint: ['sts', STS] },
    s3: {
      endpoint: ['s3', ec2.GatewayVpcEndpointAwsService.S3],
      arnsOf: (_scope, path) => [`arn:${Aws.PARTITION}:s3:::${path}`],
      // S3 decrypts an upload's data key for each of its parts.
      keyActions: { PutObject: ['kms:GenerateDataKey', 'kms:Decrypt'] },
      wildcard: "Each snapshot is a new object in its cluster's folder.",
    },
  } satisfies Record<EndpointService, Service>),
);

export function arnsOf(scope: Construct, { service, resource }: Grant): string[] {
  if (resource === '*') return [resource];
  return SERVICES.get(service)?.arnsOf?.(scope, resource) ?? arnIn(scope, service, resource);
}

export const keyActionsFor = ({ service, actions }: Grant): string[] =>
  actions.flatMap((action) => SERVICES.get(service)?.keyActions?.[action] ?? []);
