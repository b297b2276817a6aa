import * as z from 'zod';
import { EVENT_SOURCE } from './outgoing.ts';
import { identifier, type EventPattern } from './parse.ts';

export const NODE_PURGED = 'Node Purged';

/** `drain-nodes` publishes it. `steward` is the manifest's name. */
export const nodePurgedPattern = (steward: string): EventPattern => ({
  source: [EVENT_SOURCE],
  detailType: [NODE_PURGED],
  detail: { steward: [steward] },
});

export const nodePurgedEvent = z.object({
  'detail-type': z.literal(NODE_PURGED),
  detail: z.object({ steward: identifier, cluster: identifier }),
});
