import { constants } from 'node:os';
import type { Run } from '../../lib/run/run.ts';
import { log } from '../views/terminal.ts';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** What a shell reports of a process that a signal ended. */
export const exitStatusOf = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** From now on Ctrl-C lets the run finish what it has begun, and report. Until then it ends the process at once. */
export function stopGracefully(run: Run): void {
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      if (run.signal.aborted) process.exit(exitStatusOf(signal));
      process.once('exit', () => (process.exitCode = exitStatusOf(signal)));
      run.stop();
      if (!run.signal.aborted) log.warn('Finishing what has begun. Press Ctrl-C again to cut that short.');
    });
  }
}

/** A function cannot be stopped, so Ctrl-C only ends the wait for it. */
export async function waitForFunction<T>(name: string, invocation: Promise<T>): Promise<T> {
  function leave(signal: NodeJS.Signals): void {
    log.warn(`${name} goes on in AWS. Its log says how it ended.`);
    process.exit(exitStatusOf(signal));
  }
  for (const signal of STOP_SIGNALS) process.prependListener(signal, leave);
  return invocation.finally(() => STOP_SIGNALS.forEach((signal) => process.off(signal, leave)));
}
