import type { StewardEvent } from '../../events/outgoing.ts';
import type { Message } from '../../events/sqs.ts';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { SECOND } from '../core/clock.ts';
import { retryOf } from '../core/error-codes.ts';
import { describeFailure } from '../core/wording.ts';
import type { Answer } from '../reconcile/queue.ts';
import type { Result } from '../reconcile/result.ts';
import type { VolumeStep } from './common/step.ts';

export type Alarm = Extract<StewardEvent, { type: 'Volume Failed' }>;

/** One for each failure, which names the volume of the step that failed, or else what the event was `about`. */
export function alarmsOf({ steps, failures }: Result<VolumeStep>, about = {}): Alarm[] {
  return failures.map((failure) => {
    const step = steps.find((one) => one.failure === failure);
    const error = {
      code: step?.isHeld ? 'held' : failure.code,
      message: describeFailure(failure),
    } as const;
    return {
      type: 'Volume Failed',
      detail: { cluster: failure.cluster, ...step?.identity, ...about, error },
    };
  });
}

/** Reconciling for one instance also meets the failures of other nodes. */
export const concernsLaunch = (
  { detail: { volume, nodeId, error } }: Alarm,
  nodeIds: readonly string[],
): boolean => error.code === 'held' || (nodeId ? nodeIds.includes(nodeId) : !volume);

/** A lost volume's place is free after a purge. That no node can take it yet is usual. */
export const concernsPurge = ({ detail: { nodeId, error } }: Alarm): boolean =>
  error.code !== 'blocked' || nodeId !== undefined;

/** `isEarly` is for an instance that is not a node, or not yet. */
export function nextTryOf(
  { sentAt, receiveCount }: Message,
  { alarms, isEarly = false }: { alarms: readonly Alarm[]; isEarly?: boolean },
  now: number,
): Answer['nextTry'] {
  const codes = alarms.map(({ detail }) => detail.error.code);
  const mayYetSucceed = isEarly || codes.some((code) => retryOf(code) !== 'never');
  if (!mayYetSucceed || now - sentAt >= VOLUME_QUEUE.giveUpAfter * SECOND) return undefined;
  // These take seconds, and are cheap to look for: a node to join, or another run to finish.
  const isBrief = isEarly || codes.includes('no-node') || codes.includes('conflict');
  return isBrief && receiveCount <= VOLUME_QUEUE.quickTries ? 'soon' : 'later';
}
