import { SECOND, type Clock } from './clock.ts';
import { messageOf, StewardError } from './errors.ts';
import type { Log } from './log.ts';

export interface Timing {
  readonly clock: Clock;
  /** Aborts at the run's deadline. */
  readonly signal: AbortSignal;
  readonly log?: Log;
  /** Until this time, a denial by AWS may only mean that the caller's new policy has not spread yet. */
  readonly policySpreadsUntil?: number | undefined;
}

export const wasRefused = (error: unknown): boolean => error instanceof StewardError && error.retry === 'now';

export const isTransient = (error: unknown): boolean =>
  wasRefused(error) || (error instanceof StewardError && error.retry === 'now-if-harmless');

const FIRST_PAUSE = 50;
const LONGEST_PAUSE = 2 * SECOND;

/** Repeats `attempt`, with jittered backoff, until it succeeds or `timeout` ms are over. Throws its last error. */
export async function retry<T>(
  { clock, signal, log }: Timing,
  timeout: number,
  attempt: () => Promise<T>,
  worthRepeating: (error: unknown) => boolean = isTransient,
): Promise<T> {
  const end = clock.now() + timeout;
  let endWait: (() => void) | undefined;
  try {
    for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
      try {
        return await attempt();
      } catch (error) {
        if (!worthRepeating(error) || clock.now() >= end) throw error;
        endWait ??= log?.waiting?.(`this to pass: ${messageOf(error)}`);
        // What kept failing says more than the deadline that cut it short.
        await clock.sleep(pause * (0.5 + Math.random() / 2), signal).catch(() => Promise.reject(error));
      }
    }
  } finally {
    endWait?.();
  }
}
