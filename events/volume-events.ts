import * as z from 'zod';
import { size } from '../lib/values/sizes.ts';
import { matching } from '../lib/values/text.ts';
import { parseEvent } from './parse.ts';
import { AUTO_SCALING, EC2, VOLUME_RELEASED, VOLUME_REQUESTED } from './volume-triggers.ts';

const word = z.string().min(1).max(256);

const nodeChoice = z.union(
  [z.strictObject({ id: word }), z.strictObject({ name: word }), z.strictObject({ instanceId: word })],
  'must have exactly one of id, name and instanceId',
);

/** V4: strict, so that an event that tries to set a path, a plugin or a parameter is refused whole. */
const request = z.strictObject({
  steward: word,
  cluster: word,
  volume: word,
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

const incoming = z.discriminatedUnion('detail-type', [
  z.object({
    'detail-type': z.enum([AUTO_SCALING.launched, AUTO_SCALING.terminated]),
    detail: z.object({ EC2InstanceId: word }),
  }),
  z.object({
    'detail-type': z.literal(EC2.stateChanged),
    detail: z.object({ 'instance-id': word, state: word }),
  }),
  z.object({
    'detail-type': z.enum([VOLUME_REQUESTED, VOLUME_RELEASED]),
    time: z.iso.datetime({ offset: true }).optional(),
    detail: request,
  }),
]);

export type NodeChoice = z.output<typeof nodeChoice>;
export type VolumeRequest = z.output<typeof request> & { readonly time: string | undefined };

export type Trigger =
  | { readonly kind: 'launched'; readonly instanceId: string }
  | { readonly kind: 'terminated' }
  | { readonly kind: 'requested'; readonly request: VolumeRequest }
  | { readonly kind: 'released'; readonly request: VolumeRequest }
  | { readonly kind: 'ignored'; readonly reason: string };

/** What an EventBridge event asks of the manifest named `steward`. */
export function triggerOf(event: unknown, steward: string): Trigger {
  const parsed = parseEvent(incoming, event);
  switch (parsed['detail-type']) {
    case AUTO_SCALING.launched:
      return { kind: 'launched', instanceId: parsed.detail.EC2InstanceId };
    case AUTO_SCALING.terminated:
      return { kind: 'terminated' };
    case EC2.stateChanged: {
      const { 'instance-id': instanceId, state } = parsed.detail;
      if (state === 'running') return { kind: 'launched', instanceId };
      if (state === 'terminated') return { kind: 'terminated' };
      return { kind: 'ignored', reason: `An instance that is ${state} changes no volume.` };
    }
    case VOLUME_REQUESTED:
    case VOLUME_RELEASED: {
      const { detail, time } = parsed;
      if (detail.steward !== steward)
        return {
          kind: 'ignored',
          reason: `The event is for the manifest ${detail.steward}, not ${steward}.`,
        };
      const kind = parsed['detail-type'] === VOLUME_REQUESTED ? 'requested' : 'released';
      return { kind, request: { ...detail, time } };
    }
  }
}

const hint = word.optional().catch(undefined);
const about = z.object({ detail: z.object({ cluster: hint, volume: hint, id: hint }) }).catch({ detail: {} });

/** What can be made out of a request, however malformed, for its sender to know the answer by. */
export const aboutEvent = (event: unknown): z.output<typeof about>['detail'] => about.parse(event).detail;

function parseBody(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

const queuedEvent = z
  .object({
    messageId: z.string(),
    body: z.string(),
    attributes: z.object({ SentTimestamp: z.coerce.number() }),
  })
  .transform(({ messageId, body, attributes }) => ({
    messageId,
    event: parseBody(body),
    sentAt: attributes.SentTimestamp,
  }));

export type QueuedEvent = z.output<typeof queuedEvent>;

export const queueBatch = z.object({ Records: z.array(queuedEvent) });
