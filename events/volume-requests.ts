import * as z from 'zod';
import { size } from '../lib/values/sizes.ts';
import { matching } from '../lib/values/text.ts';
import { eventTime, identifier, type EventPattern } from './parse.ts';

export const VOLUME_REQUESTED = 'Volume Requested';
export const VOLUME_RELEASED = 'Volume Released';

/** Users' own programs send these, under any source. `steward` is the manifest's name. */
export const volumeRequestPattern = (steward: string): EventPattern => ({
  detailType: [VOLUME_REQUESTED, VOLUME_RELEASED],
  detail: { steward: [steward] },
});

const nodeChoice = z.union(
  [
    z.strictObject({ id: identifier }),
    z.strictObject({ name: identifier }),
    z.strictObject({ instanceId: identifier }),
  ],
  'must have exactly one of id, name and instanceId',
);

/** V4: strict, so that an event that tries to set a path, a plugin or a parameter is refused whole. */
const request = z.strictObject({
  steward: identifier,
  cluster: identifier,
  volume: identifier,
  /** Becomes part of a name and of a path. */
  id: matching(
    /^[A-Za-z0-9][\w-]{0,63}$/,
    'up to 64 letters, digits, - and _, starting with a letter or digit',
  ).optional(),
  node: nodeChoice.optional(),
  capacity: z
    .union([z.int().min(0), size], 'must be a size such as "10GiB", or a number of bytes')
    .optional(),
});

export const volumeRequestEvent = z.object({
  'detail-type': z.enum([VOLUME_REQUESTED, VOLUME_RELEASED]),
  time: eventTime,
  detail: request,
});

export type NodeChoice = z.output<typeof nodeChoice>;
export type VolumeRequest = z.output<typeof request> & { readonly time: string };

const hint = identifier.optional().catch(undefined);
const about = z.object({ detail: z.object({ cluster: hint, volume: hint, id: hint }) }).catch({ detail: {} });

/** Reads the cluster, volume and id from even a malformed request, so that its sender can recognise the refusal. */
export const aboutEvent = (event: unknown): z.output<typeof about>['detail'] => about.parse(event).detail;
