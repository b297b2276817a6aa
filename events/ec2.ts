import * as z from 'zod';
import { eventTime, identifier, type EventPattern } from './parse.ts';

export const EC2_STATE_CHANGE = 'EC2 Instance State-change Notification';
export const SPOT_WARNING = 'EC2 Spot Instance Interruption Warning';

export const ec2Pattern: EventPattern = {
  source: ['aws.ec2'],
  detailType: [EC2_STATE_CHANGE],
  detail: { state: ['running', 'terminated'] },
};

export const ec2Event = z.object({
  'detail-type': z.literal(EC2_STATE_CHANGE),
  detail: z.object({ 'instance-id': identifier, state: identifier }),
});

export const ec2TerminationPattern: EventPattern = { ...ec2Pattern, detail: { state: ['terminated'] } };

/** The warning names no group, so the rule takes that of every instance. */
export const spotWarningPattern: EventPattern = {
  source: ['aws.ec2'],
  detailType: [SPOT_WARNING],
  detail: { 'instance-action': ['terminate', 'stop', 'hibernate'] },
};

export const spotWarningEvent = z.object({
  'detail-type': z.literal(SPOT_WARNING),
  time: eventTime,
  detail: z.object({ 'instance-id': identifier }),
});
