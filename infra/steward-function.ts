import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as events from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Duration, RemovalPolicy, Stack, Stage, Validations } from 'aws-cdk-lib/core';
import { InvocationType, Trigger } from 'aws-cdk-lib/triggers';
import { Construct, type IDependable } from 'constructs';
import { EVENT_SOURCE } from '../events/outgoing.ts';
import { VOLUME_QUEUE } from '../events/volume-triggers.ts';
import { digest } from '../lib/core/digest.ts';
import { packagePath } from '../lib/core/package-root.ts';
import {
  ADDRESSES_VARIABLE,
  EVENT_BUS_VARIABLE,
  functionName,
  MANIFEST_FILE,
  type FunctionKind,
} from '../lib/deployment/names.ts';
import type { LoadedManifest } from '../lib/manifest/loader/load.ts';
import type { Network } from './network.ts';
import type { StewardProps } from './props.ts';

/** What every part of a deployment is made from. */
export interface Setting extends LoadedManifest {
  readonly props: StewardProps;
  readonly network: Network | undefined;
  readonly runEvery: Duration;
}

const FUNCTIONS = {
  'rotate-token': { id: 'RotateToken', seconds: 120, does: 'Rotates a token for Secrets Manager' },
  // It waits for each rotation that it starts, and a deployment may change every token.
  'sweep-tokens': { id: 'SweepTokens', seconds: 720, does: 'Revokes old tokens and mends unhealthy ones' },
  'sync-acl': { id: 'SyncAcl', seconds: 300, does: 'Syncs policies, roles and auth methods' },
  'provision-volumes': {
    id: 'ProvisionVolumes',
    seconds: VOLUME_QUEUE.functionTimeout,
    does: 'Provisions volumes',
  },
} as const;

/** What Lambda itself does, in the function's name, to join a VPC. */
const VPC_ACTIONS = [
  'ec2:AssignPrivateIpAddresses',
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:UnassignPrivateIpAddresses',
];

/** The prebuilt handler beside its manifest, so that the two change and roll back together. */
function codeOf(scope: Construct, kind: FunctionKind, document: unknown): lambda.Code {
  const folder = join(Stage.of(scope)?.outdir ?? 'cdk.out', '.steward', `${kind}-${digest(document)}`);
  mkdirSync(folder, { recursive: true });
  copyFileSync(packagePath('dist', 'functions', kind, 'index.cjs'), join(folder, 'index.cjs'));
  writeFileSync(join(folder, MANIFEST_FILE), JSON.stringify(document));
  // Lambda runs as another user, and a strict umask would keep it from reading them.
  for (const file of ['index.cjs', MANIFEST_FILE]) chmodSync(join(folder, file), 0o644);
  return lambda.Code.fromAsset(folder);
}

/** One of the four functions, with its role and its logs. */
export class StewardFunction extends Construct {
  readonly kind: FunctionKind;
  readonly name: string;
  readonly handler: lambda.Function;
  readonly role: iam.Role;
  readonly logs: LogGroup;
  /** The rule that `runRegularly` made. */
  schedule: events.Rule | undefined;
  readonly #setting: Setting;

  constructor(scope: Construct, kind: FunctionKind, setting: Setting) {
    const { id, seconds, does } = FUNCTIONS[kind];
    super(scope, id);
    const { manifest, document, network, props } = setting;
    const stack = Stack.of(this);
    this.kind = kind;
    this.name = functionName(manifest.name, kind);
    this.#setting = setting;

    // Kept after a rollback, whose reason is in them. A fixed name would then block the next attempt.
    this.logs = new LogGroup(this, 'Logs', {
      retention: props.logRetention ?? RetentionDays.THREE_MONTHS,
      removalPolicy:
        props.removalPolicy === RemovalPolicy.DESTROY ? props.removalPolicy : RemovalPolicy.RETAIN,
    });
    this.role = new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.handler = new lambda.Function(this, 'Function', {
      functionName: this.name,
      description: does,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      code: codeOf(this, kind, document),
      handler: 'index.handler',
      memorySize: 512,
      timeout: Duration.seconds(seconds),
      role: this.role,
      logGroup: this.logs,
      environment: {
        [EVENT_BUS_VARIABLE]: props.eventBus?.eventBusArn ?? 'default',
        ...(props.addresses && { [ADDRESSES_VARIABLE]: stack.toJsonString(props.addresses) }),
      },
      ...network?.placement,
    });
    Validations.of(this.handler).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'The runtime is pinned to the one that the handlers are tested on.',
    });

    const defaultBus = stack.formatArn({ service: 'events', resource: 'event-bus', resourceName: 'default' });
    this.allow(['events:PutEvents'], [props.eventBus?.eventBusArn ?? defaultBus], {
      'ForAllValues:StringEquals': { 'events:source': EVENT_SOURCE },
    });
    this.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], [this.logs.logGroupArn]);
    if (network) {
      this.allow(VPC_ACTIONS, ['*']);
      this.excuseWildcard('Lambda requires the EC2 actions on every resource, for a function in a VPC.');
      this.handler.node.addDependency(network.routes);
    }
  }

  allow(actions: string[], resources: string[], conditions?: iam.Conditions): void {
    if (resources.length === 0) return;
    this.role.addToPolicy(new iam.PolicyStatement({ actions, resources, conditions }));
  }

  /** Tells cdk-nag why a grant has a wildcard. */
  excuseWildcard(reason: string): void {
    Validations.of(this.role).acknowledge({ id: 'AwsSolutions-IAM5', reason });
  }

  /**
   * Runs the function in each deployment that changes the manifest or an address, and from then on by the clock.
   * Returns the deployment's run.
   */
  runRegularly({ after = [], wait }: { after?: IDependable[]; wait: boolean }): Construct {
    const { document, props, runEvery } = this.#setting;
    // A change makes a new trigger, and none runs on an update. So a rollback only deletes one, and cannot itself fail
    // on the cluster that failed the deployment.
    const change = digest([document, Stack.of(this).resolve(props.addresses ?? {})]);
    const deployed = new Trigger(this, `Run${change}`, {
      handler: this.handler,
      executeOnHandlerChange: false,
      invocationType: wait ? InvocationType.REQUEST_RESPONSE : InvocationType.EVENT,
      timeout: Duration.seconds(FUNCTIONS[this.kind].seconds + 30),
    });
    deployed.node.addDependency(...after);

    // The next scheduled run is the retry.
    this.handler.configureAsyncInvoke({ retryAttempts: 0 });
    this.schedule = this.runOn('Schedule', { schedule: events.Schedule.rate(runEvery) });
    this.schedule.node.addDependency(deployed);
    return deployed;
  }

  /** The function's usual run, whatever the event holds. */
  runOn(id: string, when: Pick<events.RuleProps, 'schedule' | 'eventPattern'>): events.Rule {
    const target = new LambdaFunction(this.handler, { event: events.RuleTargetInput.fromObject({}) });
    return new events.Rule(this, id, { ...when, targets: [target] });
  }
}
