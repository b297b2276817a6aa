import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { SecretStore } from '../../lib/clients/aws/secrets.ts';
import { DAY, MINUTE, SECOND, systemClock } from '../../lib/core/clock.ts';
import { messageOf, StewardError } from '../../lib/core/errors.ts';
import { readTextFile } from '../../lib/core/text-file.ts';
import { parseDuration } from '../../lib/values/durations.ts';
import { parsePermissions, type PermissionFlags } from '../../lib/watch/permissions.ts';
import { Watcher } from '../../lib/watch/watcher.ts';
import { log, present, type Globals } from '../views/terminal.ts';

/** A command that hangs is ended, so that it can be run again. */
const COMMAND_TIME_LIMIT = 5 * MINUTE;

interface WatchFlags extends PermissionFlags {
  readonly secret: string;
  readonly to: string;
  readonly template?: string;
  readonly every: string;
  readonly once?: boolean;
}

async function runCommand([program = '', ...args]: readonly string[], isOnce = false): Promise<void> {
  const remedy = isOnce ? 'The next `steward watch` runs it again.' : 'It is run again until it succeeds.';
  const failed = (how: string): StewardError => new StewardError('exec', `${program} ${how}`, { remedy });
  // Its output goes to stderr, which leaves stdout to --json.
  const child = spawn(program, args, { stdio: ['ignore', 2, 2] });
  const limit = setTimeout(() => child.kill('SIGKILL'), COMMAND_TIME_LIMIT);
  await once(child, 'exit')
    .catch((error: unknown) => Promise.reject(failed(`cannot be run: ${messageOf(error)}`)))
    .finally(() => clearTimeout(limit));
  if (child.exitCode !== 0) throw failed(`ended with ${child.signalCode ?? child.exitCode}`);
}

export async function watch(globals: Globals, command: readonly string[], flags: WatchFlags): Promise<void> {
  const interval = parseDuration(flags.every) ?? 0;
  if (interval < SECOND || interval > DAY)
    throw new StewardError('usage', '--every must be a duration from 1s to 1d, such as 30s or 5m.');
  if (flags.template !== undefined && resolve(flags.template) === resolve(flags.to))
    throw new StewardError(
      'usage',
      '--to names the template, which the token would replace. Give it another file.',
    );

  const stopping = new AbortController();
  const timing = { clock: systemClock, signal: stopping.signal };
  const secrets = new SecretStore(timing);
  try {
    const watcher = new Watcher(secrets, log, {
      secret: flags.secret,
      to: flags.to,
      template: flags.template === undefined ? undefined : readTextFile(flags.template),
      permissions: parsePermissions(flags),
      command: command.length > 0 ? () => runCommand(command, flags.once) : undefined,
    });
    if (flags.once) {
      // If an earlier run changed the file and its command failed, the command runs even while AWS is down.
      const changed = await watcher.refresh().finally(() => watcher.notify());
      return present(globals, { file: flags.to, changed, failures: [] }, () => '');
    }
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopping.abort());
    await watcher.follow(timing, interval);
  } finally {
    secrets.close();
  }
}
