import * as z from 'zod';
import { identifier, type EventPattern } from './parse.ts';

export const AUTO_SCALING = {
  source: 'aws.autoscaling',
  launched: 'EC2 Instance Launch Successful',
  terminated: 'EC2 Instance Terminate Successful',
} as const;

export const autoScalingPattern = (groupNames: readonly string[]): EventPattern => ({
  source: [AUTO_SCALING.source],
  detailType: [AUTO_SCALING.launched, AUTO_SCALING.terminated],
  detail: { AutoScalingGroupName: groupNames },
});

export const autoScalingEvent = z.object({
  'detail-type': z.enum([AUTO_SCALING.launched, AUTO_SCALING.terminated]),
  detail: z.object({ EC2InstanceId: identifier }),
});
