import * as z from 'zod';
import { eventTime, identifier, type EventPattern } from './parse.ts';

export const AUTO_SCALING = {
  source: 'aws.autoscaling',
  launched: 'EC2 Instance Launch Successful',
  terminating: 'EC2 Instance-terminate Lifecycle Action',
  terminated: 'EC2 Instance Terminate Successful',
} as const;

export const autoScalingPattern = (groupNames: readonly string[]): EventPattern => ({
  source: [AUTO_SCALING.source],
  detailType: [AUTO_SCALING.launched, AUTO_SCALING.terminated],
  detail: { AutoScalingGroupName: groupNames },
});

export const autoScalingEvent = z.object({
  'detail-type': z.enum([AUTO_SCALING.launched, AUTO_SCALING.terminated]),
  detail: z.object({ EC2InstanceId: identifier, Destination: z.string().optional() }),
});

export const terminationPattern = (groupNames: readonly string[]): EventPattern => ({
  ...autoScalingPattern(groupNames),
  detailType: [AUTO_SCALING.terminated],
});

export const lifecycleActionPattern = (groupNames: readonly string[], hookName: string): EventPattern => ({
  source: [AUTO_SCALING.source],
  detailType: [AUTO_SCALING.terminating],
  detail: { AutoScalingGroupName: groupNames, LifecycleHookName: [hookName] },
});

export const lifecycleActionEvent = z.object({
  'detail-type': z.literal(AUTO_SCALING.terminating),
  time: eventTime,
  detail: z.object({
    EC2InstanceId: identifier,
    AutoScalingGroupName: identifier,
    LifecycleHookName: identifier,
    LifecycleActionToken: identifier.optional(),
  }),
});
