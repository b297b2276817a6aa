// What the construct does with each function's description, done on the stand-in.

import { HOUR, MINUTE } from '../lib/core/clock.ts';
import type { Failure } from '../lib/core/failure.ts';
import { memoize } from '../lib/core/memoize.ts';
import type { FunctionDescription } from '../lib/deployment/description.ts';
import * as descriptions from '../lib/deployment/functions.ts';
import { BUCKET_VARIABLE, functionName, GROUPS_VARIABLE } from '../lib/deployment/names.ts';
import type { Manifest } from '../lib/manifest/cluster.ts';
import { declaredTokens } from '../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../lib/manifest/loader/load.ts';
import { needsSnapshotBucket } from '../lib/manifest/selection.ts';
import { bucketsPath } from '../lib/snapshots/layout.ts';
import { type BusEvent, matches } from './aws/event-bus.ts';
import type { Aws, LambdaFunction } from './aws/stand-in.ts';
import { deployFunction } from './deployment.ts';

/** Every node's instance is in it. */
export const AUTO_SCALING_GROUP = 'sandbox';
const OPTIONS = { autoScalingGroupNames: [AUTO_SCALING_GROUP] };
const RUN_EVERY = MINUTE;
const STACK_BUCKET = 'steward-sandbox-snapshots';

export interface Functions {
  /** By their names in Lambda. */
  readonly deployed: ReadonlyMap<string, LambdaFunction>;
  /** Of the first runs. Nothing is rolled back, so that they can be looked into. */
  readonly failures: readonly Failure[];
}

type Listener = (event: BusEvent) => void;

/** Gives a function its hook, queue and rules, and returns what listens on the bus for it. */
function addTriggers(
  aws: Aws,
  manifest: Manifest,
  description: FunctionDescription,
  lambda: LambdaFunction,
): Listener {
  const hook = description.lifecycleHook?.(manifest);
  if (hook) {
    aws.autoScaling.putLifecycleHook({
      AutoScalingGroupName: AUTO_SCALING_GROUP,
      LifecycleHookName: hook.name,
      LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
      HeartbeatTimeout: hook.timeoutSeconds,
      DefaultResult: 'CONTINUE',
    });
  }
  const mapping = { reportBatchItemFailures: true, maxConcurrency: 2 };
  const queue =
    description.queue && aws.addQueue(description.name, lambda, { ...description.queue, ...mapping });
  const rules = description.rules?.(manifest, OPTIONS) ?? [];
  return (event) => {
    if (!rules.some(({ pattern }) => matches(pattern, event))) return;
    if (queue) queue.send(event);
    else void lambda.run({});
  };
}

async function startRotations({ secrets }: Aws, manifest: Manifest, rotator: LambdaFunction): Promise<void> {
  for (const { secret, spec, isCredential } of declaredTokens(manifest)) {
    secrets.rotateSecret({
      SecretId: secret,
      RotationLambdaARN: rotator.arn,
      RotationRules: {
        ScheduleExpression: spec.rotation.schedule,
        Duration: `${spec.rotation.window / HOUR}h`,
      },
      RotateImmediately: !isCredential,
    });
  }
  await secrets.idle();
}

/** The stack's bucket, and those that the manifest expects to find. */
function createBuckets({ s3, parameters }: Aws, manifest: Manifest): void {
  for (const { snapshots } of manifest.clusters) {
    if (!snapshots) continue;
    const { bucket = STACK_BUCKET, bucketOwner: owner } = snapshots;
    s3.createBucket(bucket, owner ? { owner } : {});
  }
  const Name = `${bucketsPath(manifest.name)}/${STACK_BUCKET}`;
  if (needsSnapshotBucket(manifest)) parameters.putParameter({ Name, Type: 'String', Value: STACK_BUCKET });
}

/** Deploys each function that the manifest in `file` needs, and returns once each has had its first run. */
export async function deployFunctions(aws: Aws, file: string, onEvent: Listener): Promise<Functions> {
  const { manifest } = loadManifest(file);
  const deployed = new Map<string, LambdaFunction>();
  const failures: Failure[] = [];
  const listeners = [onEvent];
  const publish: Listener = (event) => listeners.forEach((listener) => listener(event));
  aws.onEvent = aws.secrets.onEvent = aws.parameters.onEvent = aws.autoScaling.onEvent = publish;

  createBuckets(aws, manifest);

  const deploy = memoize(async (description: FunctionDescription): Promise<void> => {
    if (!description.isNeeded(manifest)) return;
    await Promise.all((description.runsAfter ?? []).map(deploy));
    const name = functionName(manifest.name, description.name);
    const lambda = deployFunction(aws, file, description.name, {
      timeoutSeconds: description.timeoutSeconds,
      environment: {
        [GROUPS_VARIABLE]: JSON.stringify(OPTIONS.autoScalingGroupNames),
        [BUCKET_VARIABLE]: STACK_BUCKET,
      },
    });
    deployed.set(name, lambda);
    listeners.push(addTriggers(aws, manifest, description, lambda));
    if (description === descriptions.rotateToken) await startRotations(aws, manifest, lambda);
    if (!description.schedule) return;
    const { error } = await lambda.run({});
    if (error) failures.push({ subject: name, code: 'failed', message: error.errorMessage });
    setInterval(() => void lambda.run({}), RUN_EVERY).unref();
  });
  await Promise.all(Object.values(descriptions).map(deploy));
  return { deployed, failures };
}
