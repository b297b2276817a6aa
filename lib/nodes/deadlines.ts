import type { Departure } from '../../events/node-events.ts';
import { HOUR, MINUTE, SECOND } from '../core/clock.ts';
import type { Manifest } from '../manifest/cluster.ts';
import { clustersWithNodes, type ClusterWithNodes } from './clusters.ts';

/** A drain's deadline only tells tasks to stop. Each then has its `shutdown_delay` and its `kill_timeout`. */
const TIME_TO_STOP = 5 * MINUTE;
const SPOT_NOTICE = 2 * MINUTE;
/** Leaves a client's default `max_kill_timeout`, 30 s, and a little more. */
const SPOT_DEADLINE = SPOT_NOTICE - 40 * SECOND;
/** Room for one more look at the node, so that Steward ends a wait, and reports it, before the hook times out. */
const LAST_LOOK = 2 * MINUTE;
const LONGEST_HOOK_TIMEOUT = 2 * HOUR;
const PURGE_TIMEOUT = 15 * MINUTE;

/** When the instance is first known to have waited for Steward. */
export const noticeTime = (departure: Departure): number =>
  (departure.kind === 'termination' ? departure.foundAt : undefined) ?? departure.time;

/** When Nomad is to stop whatever is left on the node. */
export function drainDeadline({ nodes }: ClusterWithNodes, departure: Departure): number {
  const { deadline } = nodes.drain;
  return (
    noticeTime(departure) +
    (departure.kind === 'spot-interruption' ? Math.min(deadline, SPOT_DEADLINE) : deadline)
  );
}

/** While Nomad is down, nothing says which cluster an instance is in. So the longest deadline counts. */
const longestWait = (manifest: Manifest): number =>
  Math.max(...clustersWithNodes(manifest).map(({ nodes }) => nodes.drain.deadline)) + TIME_TO_STOP;

/** Whether Steward has stopped waiting for the node's tasks. */
export const isLate = (manifest: Manifest, { kind, time }: Departure, now: number): boolean =>
  now >= time + (kind === 'spot-interruption' ? SPOT_NOTICE : longestWait(manifest));

/** Whether a terminated instance's node has had its time to go down. It is then left to the schedule. */
export const isPurgeOverdue = (terminatedAt: number, now: number): boolean =>
  now >= terminatedAt + PURGE_TIMEOUT;

interface LifecycleHook {
  readonly name: string;
  /** After this long with no word from Steward, the termination goes on (N1). */
  readonly timeoutSeconds: number;
  /** The wait may outlast the longest timeout that Auto Scaling allows. */
  readonly needsHeartbeats: boolean;
}

export function lifecycleHookOf(manifest: Manifest): LifecycleHook {
  const wanted = longestWait(manifest) + LAST_LOOK;
  return {
    name: `steward-${manifest.name}-drain`,
    timeoutSeconds: Math.ceil(Math.min(wanted, LONGEST_HOOK_TIMEOUT) / SECOND),
    needsHeartbeats: wanted > LONGEST_HOOK_TIMEOUT,
  };
}
