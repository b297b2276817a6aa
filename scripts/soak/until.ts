import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE } from '../../lib/core/clock.ts';

/** Gives up without a word, since the counts say what did not happen. */
export async function until(isDone: () => boolean | Promise<boolean>, patience = 3 * MINUTE): Promise<void> {
  const end = Date.now() + patience;
  while (!(await isDone()) && Date.now() < end) await sleep(50);
}
