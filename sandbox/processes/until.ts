import { systemClock } from '../../lib/core/clock.ts';
import { poll } from '../../lib/core/retry.ts';

/** What is waited for is on this machine, so looking often costs little. */
const PAUSE = 70;

/** Gives what `look` finds, or nothing after `timeout` ms. */
export const until = <T>(
  timeout: number,
  look: () => Promise<T | undefined | false>,
): Promise<T | undefined> =>
  poll({ clock: systemClock, signal: new AbortController().signal }, timeout, look, PAUSE);
