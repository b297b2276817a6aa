import * as z from 'zod';
import { identifier, type EventPattern } from './parse.ts';

export const EC2_STATE_CHANGE = 'EC2 Instance State-change Notification';

export const ec2Pattern: EventPattern = {
  source: ['aws.ec2'],
  detailType: [EC2_STATE_CHANGE],
  detail: { state: ['running', 'terminated'] },
};

export const ec2Event = z.object({
  'detail-type': z.literal(EC2_STATE_CHANGE),
  detail: z.object({ 'instance-id': identifier, state: identifier }),
});
