import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isatty } from 'node:tty';
import { messageOf, StewardError } from '../../lib/core/errors.ts';
import { exitStatusOf } from './signals.ts';

/** Each would end this process, or for SIGUSR1 open Node's debugger, while the child lives on. */
const SIGNALS = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'] as const;

/** A terminal sends these to the child itself, and many programs take a second one as an order to quit at once. */
const isFromTerminal = (signal: NodeJS.Signals): boolean =>
  (signal === 'SIGINT' || signal === 'SIGQUIT') && [0, 1, 2].some(isatty);

/**
 * Runs a command in this process's place, and returns its exit status. `prepare` gives its variables, and runs once no
 * signal can end this process, so that the caller gets to remove what it wrote.
 */
export async function runChild(
  [command = '', ...args]: readonly string[],
  prepare: () => NodeJS.ProcessEnv,
): Promise<number> {
  for (const signal of SIGNALS) process.on(signal, () => isFromTerminal(signal) || child.kill(signal));
  const child = spawn(command, args, { stdio: 'inherit', env: { ...process.env, ...prepare() } });
  await once(child, 'exit').catch((error: unknown) => {
    throw new StewardError('exec', `Cannot run ${command}: ${messageOf(error)}`, {
      remedy: 'Check its name and PATH.',
    });
  });
  return child.signalCode ? exitStatusOf(child.signalCode) : (child.exitCode ?? 1);
}
