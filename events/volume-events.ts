import * as z from 'zod';
import { AUTO_SCALING, autoScalingEvent } from './auto-scaling.ts';
import { EC2_STATE_CHANGE, ec2Event } from './ec2.ts';
import { NODE_PURGED, nodePurgedEvent } from './node-purged.ts';
import { parseEvent } from './parse.ts';
import {
  VOLUME_RELEASED,
  VOLUME_REQUESTED,
  volumeRequestEvent,
  type VolumeRequest,
} from './volume-requests.ts';

/** The queue that brings these events to `provision-volumes`. Times are in seconds. */
export const VOLUME_QUEUE = {
  visibilityTimeout: 150,
  /** A shorter pause for the first `quickTries` of a message that waits for its node. They span a slow boot. */
  quickPause: 8,
  quickTries: 40,
  /** How long after it was sent a message is given up on. */
  giveUpAfter: 15 * 60,
  /** More tries than fit in `giveUpAfter`, so a dead letter always means that the function did not answer. */
  maxReceiveCount: 50,
} as const;

const volumeEvent = z.discriminatedUnion('detail-type', [
  autoScalingEvent,
  ec2Event,
  nodePurgedEvent,
  volumeRequestEvent,
]);

export type Trigger =
  | { readonly kind: 'launched'; readonly instanceId: string }
  | { readonly kind: 'terminated' }
  | { readonly kind: 'purged'; readonly cluster: string }
  | { readonly kind: 'requested'; readonly request: VolumeRequest }
  | { readonly kind: 'released'; readonly request: VolumeRequest }
  | { readonly kind: 'ignored'; readonly reason: string };

/** What an EventBridge event asks of the manifest named `steward`. `sentAt` stands in for a missing `time`. */
export function triggerOf(event: unknown, steward: string, sentAt: number): Trigger {
  const parsed = parseEvent(volumeEvent, event);
  if ('steward' in parsed.detail && parsed.detail.steward !== steward)
    return {
      kind: 'ignored',
      reason: `The event is for the manifest ${parsed.detail.steward}, not ${steward}.`,
    };
  switch (parsed['detail-type']) {
    case AUTO_SCALING.launched:
      return { kind: 'launched', instanceId: parsed.detail.EC2InstanceId };
    case AUTO_SCALING.terminated:
      return { kind: 'terminated' };
    case EC2_STATE_CHANGE: {
      const { 'instance-id': instanceId, state } = parsed.detail;
      if (state === 'running') return { kind: 'launched', instanceId };
      if (state === 'terminated') return { kind: 'terminated' };
      return { kind: 'ignored', reason: `An instance that is ${state} changes no volume.` };
    }
    case NODE_PURGED:
      return { kind: 'purged', cluster: parsed.detail.cluster };
    case VOLUME_REQUESTED:
    case VOLUME_RELEASED: {
      const sent = new Date(sentAt).toISOString();
      const { detail, time = sent } = parsed;
      if (parsed['detail-type'] === VOLUME_REQUESTED)
        return { kind: 'requested', request: { ...detail, time } };
      // V6: a release is never dated after it was sent, or a fast clock would let it override later requests.
      return { kind: 'released', request: { ...detail, time: Date.parse(time) > sentAt ? sent : time } };
    }
  }
}
