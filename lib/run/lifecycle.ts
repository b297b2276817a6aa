import { publishEvents } from '../clients/aws/events.ts';
import { SECOND } from '../core/clock.ts';
import { messageOf } from '../core/errors.ts';
import { Run, type RunOptions } from './run.ts';

/** Kept back from the work, to publish events and report what did not fit (S3). */
const RESERVE = 15 * SECOND;

interface LifecycleOptions extends Pick<RunOptions, 'manifest' | 'log' | 'hasNewPolicy'> {
  /** Milliseconds for the work and its events together. */
  readonly timeAllowed: number;
  /** Without one, no event is published. */
  readonly eventBus: string | undefined;
  /** The work's result stands, with a warning, although its events cannot be published. */
  readonly outlivesEventBus?: boolean | undefined;
}

/** Opens a run, does the work, closes the run, and publishes its events whether or not the work threw. */
export async function performRun<Result>(
  { timeAllowed, eventBus, outlivesEventBus, ...options }: LifecycleOptions,
  work: (run: Run) => Promise<Result>,
): Promise<Result> {
  const { manifest, log } = options;
  const run = new Run({ ...options, timeLimit: timeAllowed - Math.min(RESERVE, timeAllowed / 3) });
  const publishing = {
    clock: run.clock,
    policySpreadsUntil: run.policySpreadsUntil,
    signal: AbortSignal.timeout(Math.max(0, timeAllowed - SECOND)),
  };
  let hasSucceeded = false;
  try {
    const result = await work(run);
    hasSucceeded = true;
    return result;
  } finally {
    await run.close();
    if (eventBus) {
      await publishEvents(publishing, eventBus, manifest.name, run.events).catch((error: unknown) => {
        if (hasSucceeded && !outlivesEventBus) throw error;
        // The caller gets the work's own result or error, which matters more.
        log.warn(messageOf(error));
      });
    }
  }
}
