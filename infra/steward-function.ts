import { chmodSync, cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Rule, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction, SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Duration, RemovalPolicy, Stack, Stage, Validations } from 'aws-cdk-lib/core';
import { InvocationType, type Trigger } from 'aws-cdk-lib/triggers';
import { Construct, DependencyGroup } from 'constructs';
import { EVENT_SOURCE } from '../events/outgoing.ts';
import { regionOf } from '../lib/clients/aws/secret-arn.ts';
import { digest } from '../lib/core/digest.ts';
import { groupBy } from '../lib/core/group-by.ts';
import { packagePath } from '../lib/core/package-root.ts';
import type { FunctionDescription } from '../lib/deployment/description.ts';
import {
  ADDRESSES_VARIABLE,
  EVENT_BUS_VARIABLE,
  functionName,
  MANIFEST_FILE,
} from '../lib/deployment/names.ts';
import type { Deployment } from './deployable.ts';
import { splitPattern } from './event-patterns.ts';
import { RolePolicies } from './role-policies.ts';
import { grantsOf, keysOf, resourcesOf, secretsReadBy, throughService } from './secret-access.ts';
import { arnsOf, keyActionsFor, SERVICES } from './services.ts';
import { DeploymentTrigger } from './triggers.ts';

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
function codeOf(scope: Construct, name: string, document: unknown): lambda.Code {
  const folder = join(Stage.of(scope)?.outdir ?? 'cdk.out', '.steward', `${name}-${digest(document)}`);
  cpSync(packagePath('dist', 'functions', name), folder, { recursive: true });
  writeFileSync(join(folder, MANIFEST_FILE), JSON.stringify(document));
  // Lambda runs as another user, and a strict umask would keep it from reading them.
  for (const file of readdirSync(folder)) chmodSync(join(folder, file), 0o644);
  return lambda.Code.fromAsset(folder);
}

/** A function as its description states it, with its role, its logs and its triggers. */
export class StewardFunction extends Construct {
  readonly description: FunctionDescription;
  /** Its name in Lambda. */
  readonly name: string;
  readonly handler: lambda.Function;
  readonly role: iam.Role;
  readonly logs: LogGroup;
  deploymentRun?: Trigger;
  schedule?: Rule;
  queue?: Queue;
  /** What a deployment must finish before the function first runs. */
  readonly prerequisites = new DependencyGroup();
  readonly #deployment: Deployment;
  readonly #policies: RolePolicies;

  constructor(scope: Construct, description: FunctionDescription, deployment: Deployment) {
    super(scope, description.constructId);
    const { manifest, document, network, props } = deployment;
    this.description = description;
    this.name = functionName(manifest.name, description.name);
    this.#deployment = deployment;

    // The logs outlive a rollback, to show its reason. They have no fixed name, which would block the next attempt.
    this.logs = new LogGroup(this, 'Logs', {
      retention: props.logRetention ?? RetentionDays.THREE_MONTHS,
      removalPolicy:
        props.removalPolicy === RemovalPolicy.DESTROY ? props.removalPolicy : RemovalPolicy.RETAIN,
    });
    this.role = new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.#policies = new RolePolicies(this.role, this.name);
    this.handler = new lambda.Function(this, 'Function', {
      functionName: this.name,
      description: description.purpose,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      code: codeOf(this, description.name, document),
      handler: 'index.handler',
      memorySize: 512,
      timeout: Duration.seconds(description.timeoutSeconds),
      role: this.role,
      logGroup: this.logs,
      environment: {
        [EVENT_BUS_VARIABLE]: props.eventBus?.eventBusArn ?? 'default',
        ...(props.addresses && { [ADDRESSES_VARIABLE]: Stack.of(this).toJsonString(props.addresses) }),
        ...description.environment?.(deployment.runEvery.toMinutes(), deployment.site),
      },
      ...network?.placement,
    });
    Validations.of(this.handler).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'The runtime is pinned to the one that the handlers are tested on.',
    });

    if (network) this.handler.node.addDependency(network.routes);

    this.#grantRunning();
    this.#grantDescribedAccess();
    if (description.schedule) this.#addSchedule(description.schedule);
    if (description.queue) this.#addQueue(description.queue);
    for (const { constructId, pattern, usesEventBus } of description.rules?.(manifest, props) ?? []) {
      const eventBus = usesEventBus ? props.eventBus : undefined;
      const target = this.queue ? new SqsQueue(this.queue) : this.#usualRun();
      for (const [index, eventPattern] of splitPattern(pattern).entries())
        new Rule(this, `${constructId}${index || ''}`, { eventBus, eventPattern }).addTarget(target);
    }
  }

  allow(actions: string[], resources: string[], conditions?: iam.Conditions): void {
    this.#policies.allow(actions, resources, conditions);
  }

  /** Allows an action on the customer keys of this region, through one service alone. */
  allowOnKeys(action: string, service = 'secretsmanager'): void {
    const { local } = keysOf(this, this.#deployment.props);
    this.allow(
      [action],
      local.map(({ keyArn }) => keyArn),
      throughService(this, service),
    );
  }

  /** Secrets Manager copies each write to a secret's replicas in the writer's name, and does not fail it if it cannot. */
  allowOnReplicaKeys(): void {
    const { elsewhere } = keysOf(this, this.#deployment.props);
    this.allow(
      ['kms:Encrypt', 'kms:GenerateDataKey'],
      elsewhere.map(({ keyArn }) => keyArn),
      {
        StringLike: { 'kms:ViaService': 'secretsmanager.*.amazonaws.com' },
      },
    );
  }

  /** Tells cdk-nag why a grant has a wildcard. */
  acknowledgeWildcard(reason: string): void {
    Validations.of(this.role).acknowledge({ id: 'AwsSolutions-IAM5', reason });
  }

  /** What every function needs. */
  #grantRunning(): void {
    const { network, props } = this.#deployment;
    const defaultBus = Stack.of(this).formatArn({
      service: 'events',
      resource: 'event-bus',
      resourceName: 'default',
    });
    this.allow(['events:PutEvents'], [props.eventBus?.eventBusArn ?? defaultBus], {
      'ForAllValues:StringEquals': { 'events:source': EVENT_SOURCE },
    });
    this.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], [this.logs.logGroupArn]);
    if (network) {
      this.allow(VPC_ACTIONS, ['*']);
      this.acknowledgeWildcard('Lambda requires the EC2 actions on every resource, for a function in a VPC.');
    }
  }

  #grantDescribedAccess(): void {
    const { manifest, props, site } = this.#deployment;
    const readable = secretsReadBy(this.description, manifest);
    this.allow(
      ['secretsmanager:GetSecretValue'],
      readable.flatMap((secret) => resourcesOf(this, secret)),
    );
    this.allowOnKeys('kms:Decrypt');
    for (const { keyArn, env } of keysOf(this, props).elsewhere) {
      if (readable.some((secret) => regionOf(secret) === env.region))
        this.allow(['kms:Decrypt'], [keyArn], throughService(this, 'secretsmanager', env.region));
    }

    // One statement for each set of actions, since a role's policies hold 10 KB.
    const grants = grantsOf(this.description, manifest, { ...props, site });
    const byActions = groupBy(grants, ({ service, actions }) =>
      actions.map((one) => `${service}:${one}`).join(' '),
    );
    for (const [actions, alike] of byActions)
      this.allow(actions.split(' '), [...new Set(alike.flatMap((grant) => arnsOf(this, grant)))]);
    for (const [service, alike] of groupBy(grants, (grant) => grant.service)) {
      for (const action of new Set(alike.flatMap(keyActionsFor))) this.allowOnKeys(action, service);
      const wildcard = SERVICES.get(service)?.wildcard;
      if (wildcard) this.acknowledgeWildcard(wildcard);
    }
    if (grants.some(({ actions }) => actions.includes('PutSecretValue'))) this.allowOnReplicaKeys();
  }

  #addSchedule({ deploymentWaits, everyMinutes }: NonNullable<FunctionDescription['schedule']>): void {
    const { document, props, runEvery } = this.#deployment;
    const waits = deploymentWaits && props.waitForClusters !== false;
    // Each change makes a new trigger, which runs only when it is created. A rollback just deletes it, and so cannot
    // fail on the cluster that failed the deployment.
    const change = digest([document, Stack.of(this).resolve(props.addresses ?? {})]);
    this.deploymentRun = new DeploymentTrigger(this, `Run${change}`, {
      handler: this.handler,
      executeOnHandlerChange: false,
      invocationType: waits ? InvocationType.REQUEST_RESPONSE : InvocationType.EVENT,
    });
    this.deploymentRun.node.addDependency(this.prerequisites);

    // The next scheduled run is the retry.
    this.handler.configureAsyncInvoke({ retryAttempts: 0 });
    this.schedule = new Rule(this, 'Schedule', {
      schedule: Schedule.rate(everyMinutes ? Duration.minutes(everyMinutes) : runEvery),
      targets: [this.#usualRun()],
    });
    this.schedule.node.addDependency(this.deploymentRun);
  }

  #addQueue(description: NonNullable<FunctionDescription['queue']>): void {
    const { visibilityTimeout, maxReceiveCount, quickPause } = description;
    const encrypted = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };
    const deadLetters = new Queue(this, 'DeadLetters', { ...encrypted, retentionPeriod: Duration.days(14) });
    this.queue = new Queue(this, 'Queue', {
      ...encrypted,
      visibilityTimeout: Duration.seconds(visibilityTimeout),
      deadLetterQueue: { queue: deadLetters, maxReceiveCount },
    });
    this.allow(['sqs:DeleteMessage', 'sqs:GetQueueAttributes', 'sqs:ReceiveMessage'], [this.queue.queueArn]);
    if (quickPause) this.allow(['sqs:ChangeMessageVisibility'], [this.queue.queueArn]);
    const polling = this.handler.addEventSourceMapping('Events', {
      eventSourceArn: this.queue.queueArn,
      reportBatchItemFailures: true,
      // Lambda's minimum. One run handles a batch's messages concurrently, and more runs would repeat its work.
      maxConcurrency: 2,
    });
    if (this.deploymentRun) polling.node.addDependency(this.deploymentRun);
  }

  /** A rule's target that starts the function's usual run, whatever the event holds. */
  #usualRun(): LambdaFunction {
    return new LambdaFunction(this.handler, { event: RuleTargetInput.fromObject({}) });
  }
}
