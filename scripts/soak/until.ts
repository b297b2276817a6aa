import { MINUTE } from '../../lib/core/clock.ts';
import { until as look } from '../../sandbox/processes/until.ts';

/** Gives up without a word, since the counts say what did not happen. */
export async function until(isDone: () => boolean | Promise<boolean>, patience = 3 * MINUTE): Promise<void> {
  await look(patience, async () => isDone());
}
