import { CfnLifecycleHook } from 'aws-cdk-lib/aws-autoscaling';
import { Stack } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { digest } from '../lib/core/digest.ts';
import { GROUPS_VARIABLE } from '../lib/deployment/names.ts';
import type { Deployment } from './deployable.ts';
import type { StewardFunction } from './steward-function.ts';

/** Has each Auto Scaling group hold its terminations for a function, if its description asks for that. */
export function addLifecycleHooks(
  scope: Construct,
  { manifest, props }: Deployment,
  target: StewardFunction,
): void {
  const hook = target.description.lifecycleHook?.(manifest);
  const groupNames = [...new Set(props.autoScalingGroupNames)];
  if (!hook || groupNames.length === 0) return;
  const stack = Stack.of(scope);
  target.handler.addEnvironment(GROUPS_VARIABLE, stack.toJsonString(groupNames));
  target.acknowledgeWildcard(
    "Auto Scaling's Describe actions take no resource, and a group's ARN holds an id that its name does not tell.",
  );

  for (const name of groupNames) {
    // The id follows the group's name: under a new id, CloudFormation would put the same hook and then delete it.
    const added = new CfnLifecycleHook(scope, `${target.node.id}Hook${digest(stack.resolve(name))}`, {
      autoScalingGroupName: name,
      lifecycleHookName: hook.name,
      lifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
      heartbeatTimeout: hook.timeoutSeconds,
      // An outage delays a termination, and never blocks it (N1).
      defaultResult: 'CONTINUE',
    });
    // No instance is held before the function can answer, or after it has gone.
    added.node.addDependency(...target.node.children.filter((child) => child !== target.schedule));
    // A scheduled run fails for a hook that is missing.
    target.schedule?.node.addDependency(added);
  }
}
