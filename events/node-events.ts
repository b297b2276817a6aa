import * as z from 'zod';
import { AUTO_SCALING, autoScalingEvent, lifecycleActionEvent } from './auto-scaling.ts';
import { EC2_STATE_CHANGE, ec2Event, SPOT_WARNING, spotWarningEvent } from './ec2.ts';
import { parseEvent } from './parse.ts';

/** The queue that brings these events to `drain-nodes`. A message stays in it for as long as its drain lasts. */
export const NODE_QUEUE = {
  visibilityTimeout: 50,
  /** The most that SQS allows, which is enough for the longest drain. */
  maxReceiveCount: 1000,
} as const;

interface AboutInstance {
  readonly instanceId: string;
  /** When AWS said so, in milliseconds. Deadlines count from here, so that a repeated event never moves one. */
  readonly time: number;
}

/** An instance that waits at a lifecycle hook. */
export interface Termination extends AboutInstance {
  readonly kind: 'termination';
  readonly groupName: string;
  readonly hookName: string;
  readonly token?: string | undefined;
  /**
   * When a scheduled run found it waiting. Its `time` is then the start of the scaling activity, which a load
   * balancer's deregistration puts minutes before the hook.
   */
  readonly foundAt?: number;
}

/** A notice that an instance is about to end. */
export type Departure = Termination | (AboutInstance & { readonly kind: 'spot-interruption' });

export type Notice =
  | Departure
  | (AboutInstance & { readonly kind: 'terminated' })
  | { readonly kind: 'ignored'; readonly reason: string };

const nodeEvent = z.discriminatedUnion('detail-type', [
  lifecycleActionEvent,
  spotWarningEvent,
  autoScalingEvent,
  ec2Event,
]);

/** What an EventBridge event, first seen at `sentAt`, says of an instance. */
export function noticeOf(event: unknown, sentAt: number): Notice {
  const parsed = parseEvent(nodeEvent, event);
  const time = 'time' in parsed && parsed.time ? Math.min(Date.parse(parsed.time), sentAt) : sentAt;
  switch (parsed['detail-type']) {
    case AUTO_SCALING.terminating: {
      const { EC2InstanceId, AutoScalingGroupName, LifecycleHookName, LifecycleActionToken } = parsed.detail;
      return {
        kind: 'termination',
        instanceId: EC2InstanceId,
        time,
        groupName: AutoScalingGroupName,
        hookName: LifecycleHookName,
        token: LifecycleActionToken,
      };
    }
    case SPOT_WARNING:
      return { kind: 'spot-interruption', instanceId: parsed.detail['instance-id'], time };
    case AUTO_SCALING.terminated: {
      const { EC2InstanceId: instanceId, Destination } = parsed.detail;
      if (Destination !== 'WarmPool') return { kind: 'terminated', instanceId, time };
      return {
        kind: 'ignored',
        reason: `The instance ${instanceId} went to a warm pool, and may come back.`,
      };
    }
    case EC2_STATE_CHANGE: {
      const { 'instance-id': instanceId, state } = parsed.detail;
      if (state === 'terminated') return { kind: 'terminated', instanceId, time };
      return { kind: 'ignored', reason: `An instance that is ${state} keeps its node.` };
    }
    case AUTO_SCALING.launched:
      return { kind: 'ignored', reason: 'A launch ends no node.' };
  }
}
