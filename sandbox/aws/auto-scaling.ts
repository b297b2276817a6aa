import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { AUTO_SCALING } from '../../events/auto-scaling.ts';
import { SECOND } from '../../lib/core/clock.ts';
import type { BusEvent } from './event-bus.ts';
import { AwsFault, validate } from './fault.ts';
import { byName, operation, pageOf } from './operations.ts';

const Hook = z.object({
  AutoScalingGroupName: z.string(),
  LifecycleHookName: z.string().regex(/^[\w/-]{1,255}$/),
  LifecycleTransition: z.literal('autoscaling:EC2_INSTANCE_TERMINATING'),
  HeartbeatTimeout: z.int().min(30).max(7200).default(3600),
  DefaultResult: z.enum(['CONTINUE', 'ABANDON']).default('ABANDON'),
});
const ActionRequest = z.object({
  AutoScalingGroupName: z.string(),
  LifecycleHookName: z.string(),
  InstanceId: z.string(),
  LifecycleActionToken: z.string().optional(),
});
const Completion = ActionRequest.extend({ LifecycleActionResult: Hook.shape.DefaultResult.unwrap() });
const ActivitiesRequest = z.object({
  AutoScalingGroupName: z.string(),
  'Filters.member.1.Name': z.literal('StartTimeLowerBound'),
  'Filters.member.1.Values.member.1': z.coerce.date(),
  NextToken: z.string().optional(),
});
const InstanceRequest = z.object({ 'InstanceIds.member.1': z.string() });

const GroupRequest = Hook.pick({ AutoScalingGroupName: true });

const PAGE_SIZE = 100;
/** A load balancer's default. It comes between the start of a termination and its hooks. */
const DEREGISTRATION_DELAY = 300 * SECOND;

/** An instance's wait at one hook. */
export interface LifecycleAction {
  readonly hook: z.output<typeof Hook>;
  readonly instanceId: string;
  readonly token: string;
  secondsLeft: number;
  /** Set once it is over. */
  ending?: { readonly result: string; readonly by: 'call' | 'timeout' };
}

export interface Activity {
  readonly AutoScalingGroupName: string;
  readonly Description: string;
  readonly StartTime: Date;
  StatusCode: string;
}

/** Groups that launch and terminate when told to, and honour their termination hooks. */
export class AutoScalingGroups {
  /** The name of each instance's group. */
  readonly instances = new Map<string, string>();
  readonly actions: LifecycleAction[] = [];
  /** The newest first. */
  readonly activities: Activity[] = [];
  /** Gets what Auto Scaling sends to the default bus. */
  onEvent: ((event: BusEvent) => void) | undefined;
  readonly #hooks = new Map<string, z.output<typeof Hook>>();
  readonly #waiting = new Map<LifecycleAction, () => void>();

  putLifecycleHook(input: unknown): void {
    const hook = validate(Hook, input);
    this.#hooks.set(`${hook.AutoScalingGroupName} ${hook.LifecycleHookName}`, hook);
  }

  /** As when a group is deleted and made again under its name. */
  dropHooks(groupName: string): void {
    for (const { LifecycleHookName } of this.#hooksOf(groupName))
      this.#hooks.delete(`${groupName} ${LifecycleHookName}`);
  }

  launch(groupName: string, instanceId: string): void {
    this.instances.set(instanceId, groupName);
    this.#record(groupName, `Launching a new EC2 instance: ${instanceId}`, 'Successful');
    this.#send(AUTO_SCALING.launched, groupName, instanceId);
  }

  /** Waits at the group's hooks, and then ends the instance with `shutDown`. */
  async terminate(instanceId: string, shutDown?: () => unknown): Promise<void> {
    const groupName = this.instances.get(instanceId);
    if (!groupName) throw new AwsFault('ValidationError', `Instance Id not found: ${instanceId}`);
    const activity = this.#record(
      groupName,
      `Terminating EC2 instance: ${instanceId}`,
      'MidTerminatingLifecycleAction',
      new Date(Date.now() - DEREGISTRATION_DELAY),
    );
    await Promise.all(this.#hooksOf(groupName).map((hook) => this.#waitAt(hook, instanceId)));
    activity.StatusCode = 'InProgress';
    await shutDown?.();
    this.instances.delete(instanceId);
    activity.StatusCode = 'Successful';
    this.#send(AUTO_SCALING.terminated, groupName, instanceId);
  }

  /** Counts the hooks' timeouts down. Real time does not. */
  passTime(seconds: number): void {
    for (const action of this.#waiting.keys()) {
      action.secondsLeft -= seconds;
      if (action.secondsLeft <= 0) this.#end(action, action.hook.DefaultResult, 'timeout');
    }
  }

  readonly perform = byName({
    CompleteLifecycleAction: operation(Completion, (request) => {
      this.#end(this.#activeAction(request), request.LifecycleActionResult, 'call');
      return {};
    }),
    RecordLifecycleActionHeartbeat: operation(ActionRequest, (request) => {
      const action = this.#activeAction(request);
      action.secondsLeft = action.hook.HeartbeatTimeout;
      return {};
    }),
    DescribeLifecycleHooks: operation(GroupRequest, ({ AutoScalingGroupName }) => ({
      LifecycleHooks: this.#hooksOf(AutoScalingGroupName),
    })),
    DescribeScalingActivities: operation(ActivitiesRequest, (request) => this.#describeActivities(request)),
    DescribeAutoScalingInstances: operation(InstanceRequest, ({ 'InstanceIds.member.1': InstanceId }) => {
      const AutoScalingGroupName = this.instances.get(InstanceId);
      return { AutoScalingInstances: AutoScalingGroupName ? [{ InstanceId, AutoScalingGroupName }] : [] };
    }),
  });

  #hooksOf(groupName: string): z.output<typeof Hook>[] {
    return [...this.#hooks.values()].filter((hook) => hook.AutoScalingGroupName === groupName);
  }

  #describeActivities(request: z.output<typeof ActivitiesRequest>): object {
    const matching = this.activities.filter(
      ({ AutoScalingGroupName, StartTime }) =>
        AutoScalingGroupName === request.AutoScalingGroupName &&
        StartTime >= request['Filters.member.1.Values.member.1'],
    );
    const [Activities, NextToken] = pageOf(matching, PAGE_SIZE, request.NextToken);
    return { Activities, NextToken };
  }

  #waitAt(hook: z.output<typeof Hook>, instanceId: string): Promise<void> {
    const { AutoScalingGroupName, LifecycleHookName, LifecycleTransition, HeartbeatTimeout } = hook;
    const action = { hook, instanceId, token: randomUUID(), secondsLeft: HeartbeatTimeout };
    this.actions.push(action);
    return new Promise((resolve) => {
      this.#waiting.set(action, resolve);
      const detail = { LifecycleHookName, LifecycleTransition, LifecycleActionToken: action.token };
      this.#send(AUTO_SCALING.terminating, AutoScalingGroupName, instanceId, detail);
    });
  }

  #activeAction(request: z.output<typeof ActionRequest>): LifecycleAction {
    const action = [...this.#waiting.keys()].find(
      ({ hook, instanceId, token }) =>
        hook.AutoScalingGroupName === request.AutoScalingGroupName &&
        hook.LifecycleHookName === request.LifecycleHookName &&
        instanceId === request.InstanceId &&
        token === (request.LifecycleActionToken ?? token),
    );
    if (action) return action;
    throw new AwsFault(
      'ValidationError',
      `No active Lifecycle Action found with instance ID ${request.InstanceId}`,
    );
  }

  #end(action: LifecycleAction, result: string, by: 'call' | 'timeout'): void {
    action.ending = { result, by };
    this.#waiting.get(action)?.();
    this.#waiting.delete(action);
  }

  #record(
    AutoScalingGroupName: string,
    Description: string,
    StatusCode: string,
    StartTime = new Date(),
  ): Activity {
    const activity = { AutoScalingGroupName, Description, StatusCode, StartTime };
    this.activities.unshift(activity);
    return activity;
  }

  #send(type: string, AutoScalingGroupName: string, EC2InstanceId: string, more: object = {}): void {
    this.onEvent?.({
      source: AUTO_SCALING.source,
      'detail-type': type,
      time: new Date().toISOString().replace(/\.\d+/, ''),
      detail: { AutoScalingGroupName, EC2InstanceId, ...more },
    });
  }
}
