import * as sdk from '@aws-sdk/client-auto-scaling';
import type { Termination } from '../../../events/node-events.ts';
import { SECOND } from '../../core/clock.ts';
import { hasCode, messageOf } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import { callAws } from './call.ts';
import { clientSettings } from './client-settings.ts';

/** A scaling activity that ends an instance. */
interface TerminationActivity extends Pick<Termination, 'instanceId' | 'groupName' | 'time'> {
  /** `waiting` is at a lifecycle hook, though not necessarily ours. */
  readonly state: 'waiting' | 'terminated';
}

/** AWS sends the second for a termination hook, though its API model lists only the first. */
const AT_A_HOOK = new Set(['MidLifecycleAction', 'MidTerminatingLifecycleAction']);

/** An activity names its instance only in its description. */
function terminationIn(groupName: string, activity: sdk.Activity): TerminationActivity[] {
  const { Description = '', StartTime, StatusCode } = activity;
  const [, instanceId] = /^Terminating EC2 instance[\w ]*: (\S+)/.exec(Description) ?? [];
  if (!instanceId || !StartTime || !StatusCode) return [];
  // To the second, as in an event.
  const time = Math.floor(StartTime.getTime() / SECOND) * SECOND;
  if (StatusCode === 'Successful') return [{ instanceId, groupName, time, state: 'terminated' }];
  return AT_A_HOOK.has(StatusCode) ? [{ instanceId, groupName, time, state: 'waiting' }] : [];
}

/** The hook has timed out, or an earlier call completed it. */
function alreadyOver(error: unknown): void {
  if (!hasCode(error, 'ValidationError') || !/No active Lifecycle Action/i.test(messageOf(error)))
    throw error;
}

const actionOf = ({ groupName, hookName, instanceId, token }: Termination) => ({
  AutoScalingGroupName: groupName,
  LifecycleHookName: hookName,
  InstanceId: instanceId,
  LifecycleActionToken: token,
});

export type AutoScalingReader = Pick<
  AutoScaling,
  'terminationsSince' | 'hasInstance' | 'terminationHookTimeout'
>;

/** The calls that Steward makes to EC2 Auto Scaling. Its connections close with the run. */
export class AutoScaling {
  readonly #client: sdk.AutoScalingClient;
  readonly #timing: Timing;

  constructor(timing: Timing, settings: sdk.AutoScalingClientConfig = {}) {
    this.#client = new sdk.AutoScalingClient({ ...clientSettings(), ...settings });
    this.#timing = timing;
    timing.signal.addEventListener('abort', () => this.#client.destroy());
  }

  /** Lets the termination go on. */
  async completeHook(termination: Termination): Promise<void> {
    const input = { ...actionOf(termination), LifecycleActionResult: 'CONTINUE' };
    await callAws(this.#timing, "Auto Scaling's CompleteLifecycleAction", (options) =>
      this.#client.send(new sdk.CompleteLifecycleActionCommand(input), options),
    ).catch(alreadyOver);
  }

  /** Starts the hook's timeout again. */
  async extendHook(termination: Termination): Promise<void> {
    await callAws(this.#timing, "Auto Scaling's RecordLifecycleActionHeartbeat", (options) =>
      this.#client.send(new sdk.RecordLifecycleActionHeartbeatCommand(actionOf(termination)), options),
    ).catch(alreadyOver);
  }

  async terminationsSince(groupName: string, since: number): Promise<TerminationActivity[]> {
    const Filters = [{ Name: 'StartTimeLowerBound', Values: [new Date(since).toISOString()] }];
    const terminations: TerminationActivity[] = [];
    let NextToken: string | undefined;
    do {
      const input = { AutoScalingGroupName: groupName, Filters, NextToken };
      const page = await callAws(this.#timing, "Auto Scaling's DescribeScalingActivities", (options) =>
        this.#client.send(new sdk.DescribeScalingActivitiesCommand(input), options),
      );
      terminations.push(...(page.Activities ?? []).flatMap((activity) => terminationIn(groupName, activity)));
      NextToken = page.NextToken;
    } while (NextToken);
    return terminations;
  }

  /** In seconds. Nothing, if the group has no termination hook of this name. */
  async terminationHookTimeout(groupName: string, hookName: string): Promise<number | undefined> {
    const input = { AutoScalingGroupName: groupName };
    const { LifecycleHooks = [] } = await callAws(
      this.#timing,
      "Auto Scaling's DescribeLifecycleHooks",
      (options) => this.#client.send(new sdk.DescribeLifecycleHooksCommand(input), options),
    );
    return LifecycleHooks.find(
      ({ LifecycleHookName, LifecycleTransition }) =>
        LifecycleHookName === hookName && LifecycleTransition === 'autoscaling:EC2_INSTANCE_TERMINATING',
    )?.HeartbeatTimeout;
  }

  /** Whether any group, or its warm pool, still has the instance. */
  async hasInstance(instanceId: string): Promise<boolean> {
    const input = { InstanceIds: [instanceId] };
    const found = await callAws(this.#timing, "Auto Scaling's DescribeAutoScalingInstances", (options) =>
      this.#client.send(new sdk.DescribeAutoScalingInstancesCommand(input), options),
    );
    return Boolean(found.AutoScalingInstances?.length);
  }
}
