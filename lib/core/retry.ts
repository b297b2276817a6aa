import { SECOND, type Clock } from './clock.ts';
import { hasCode, messageOf, StewardError } from './errors.ts';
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

/** Looks, with jittered backoff, until it finds something. Gives nothing once `timeout` ms, or the run, are over. */
export async function poll<T>(
  { clock, signal }: Timing,
  timeout: number,
  look: () => Promise<T | undefined | false>,
  longestPause = LONGEST_PAUSE,
): Promise<T | undefined> {
  const end = clock.now() + timeout;
  for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 2, longestPause)) {
    const found = await look();
    if (found) return found;
    if (clock.now() >= end) return undefined;
    // What the caller was waiting for says more than the deadline that cut it short.
    await clock.sleep(pause * (0.5 + Math.random() / 2), signal).catch(() => undefined);
    if (signal.aborted) return undefined;
  }
}

/** Repeats `attempt` until it succeeds or `timeout` ms are over. Throws its last error. */
export async function retry<T>(
  timing: Timing,
  timeout: number,
  attempt: () => Promise<T>,
  worthRepeating: (error: unknown) => boolean = isTransient,
): Promise<T> {
  let lastError: unknown;
  let endWait: (() => void) | undefined;
  const success = await poll(timing, timeout, async () => {
    try {
      return { result: await attempt() };
    } catch (error) {
      if (!worthRepeating(error)) throw error;
      lastError = error;
      endWait ??= timing.log?.waiting?.(`this to pass: ${messageOf(error)}`);
      return undefined;
    }
  }).finally(() => endWait?.());
  if (!success) throw lastError;
  return success.result;
}

/** Repeats a read and its check-and-set for as long as another writer gets in between them. */
export const retryConflicts = <T>(
  timing: Timing,
  attempt: () => Promise<T>,
  timeout = 20 * SECOND,
): Promise<T> => retry(timing, timeout, attempt, (error) => hasCode(error, 'conflict'));
