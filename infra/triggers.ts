import { Rule, RuleTargetInput, Schedule, type IRuleTarget } from 'aws-cdk-lib/aws-events';
import { LambdaFunction, SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Duration, Stack } from 'aws-cdk-lib/core';
import { InvocationType, Trigger } from 'aws-cdk-lib/triggers';
import type { Construct } from 'constructs';
import { digest } from '../lib/core/digest.ts';
import type { FunctionDescription } from '../lib/deployment/description.ts';
import type { Deployment } from './deployable.ts';

/** What sets a function off, as far as its description asks for each. */
export interface Triggers {
  readonly deploymentRun?: Trigger;
  readonly schedule?: Rule;
  readonly deadLetters?: Queue;
}

/** Starts the function's usual run, whatever the event holds. */
const usualRun = (handler: lambda.Function): IRuleTarget =>
  new LambdaFunction(handler, { event: RuleTargetInput.fromObject({}) });

function addSchedule(
  scope: Construct,
  handler: lambda.Function,
  { schedule: wanted, timeoutSeconds }: FunctionDescription,
  { document, props, runEvery }: Deployment,
): Triggers {
  if (!wanted) return {};
  const waits = wanted.deploymentWaits && props.waitForClusters !== false;
  // A change makes a new trigger, and none runs on an update. So a rollback only deletes one, and cannot itself fail
  // on the cluster that failed the deployment.
  const change = digest([document, Stack.of(scope).resolve(props.addresses ?? {})]);
  const deploymentRun = new Trigger(scope, `Run${change}`, {
    handler,
    executeOnHandlerChange: false,
    invocationType: waits ? InvocationType.REQUEST_RESPONSE : InvocationType.EVENT,
    timeout: Duration.seconds(timeoutSeconds + 30),
  });

  // The next scheduled run is the retry.
  handler.configureAsyncInvoke({ retryAttempts: 0 });
  const schedule = new Rule(scope, 'Schedule', {
    schedule: Schedule.rate(runEvery),
    targets: [usualRun(handler)],
  });
  schedule.node.addDependency(deploymentRun);
  return { deploymentRun, schedule };
}

function addQueue(
  scope: Construct,
  handler: lambda.Function,
  { visibilityTimeout, maxReceiveCount }: NonNullable<FunctionDescription['queue']>,
  { deploymentRun }: Triggers,
): { queue: Queue; deadLetters: Queue } {
  const encrypted = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };
  const deadLetters = new Queue(scope, 'DeadLetters', { ...encrypted, retentionPeriod: Duration.days(14) });
  const queue = new Queue(scope, 'Queue', {
    ...encrypted,
    visibilityTimeout: Duration.seconds(visibilityTimeout),
    deadLetterQueue: { queue: deadLetters, maxReceiveCount },
  });
  const actions = ['sqs:DeleteMessage', 'sqs:GetQueueAttributes', 'sqs:ReceiveMessage'];
  handler.grantPrincipal.addToPrincipalPolicy(new PolicyStatement({ actions, resources: [queue.queueArn] }));
  const polling = handler.addEventSourceMapping('Events', {
    eventSourceArn: queue.queueArn,
    reportBatchItemFailures: true,
    // The least there is. A batch's messages are handled side by side, and more runs would only repeat one another.
    maxConcurrency: 2,
  });
  if (deploymentRun) polling.node.addDependency(deploymentRun);
  return { queue, deadLetters };
}

export function addTriggers(
  scope: Construct,
  handler: lambda.Function,
  description: FunctionDescription,
  deployment: Deployment,
): Triggers {
  const { manifest, props } = deployment;
  const scheduled = addSchedule(scope, handler, description, deployment);
  const queued = description.queue && addQueue(scope, handler, description.queue, scheduled);
  for (const { constructId, pattern, usesEventBus } of description.rules?.(manifest, props) ?? []) {
    new Rule(scope, constructId, {
      eventBus: usesEventBus ? props.eventBus : undefined,
      eventPattern: pattern,
    }).addTarget(queued ? new SqsQueue(queued.queue) : usualRun(handler));
  }
  return { ...scheduled, ...queued };
}
