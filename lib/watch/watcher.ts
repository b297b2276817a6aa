import { existsSync, rmSync, writeFileSync } from 'node:fs';
import type { SecretStore } from '../clients/aws/secrets.ts';
import { messageOf, StewardError } from '../core/errors.ts';
import type { Log } from '../core/log.ts';
import type { Timing } from '../core/retry.ts';
import { Sensitive } from '../core/sensitive.ts';
import { tokenIn } from '../values/stored-token.ts';
import { isTokenShaped } from '../values/token-shape.ts';
import type { Permissions } from './permissions.ts';
import { readTokenFile, siblingOf } from './token-file.ts';

/** Any other braces stay, since Consul's and Nomad's files have templates of their own. */
const PLACEHOLDER = /\{\{ *secret_id *\}\}/;

export interface WatchOptions {
  readonly secret: string;
  readonly to: string;
  /** The file's text. Without one, the file is the bare token. */
  readonly template?: string | undefined;
  readonly permissions?: Permissions;
  /** Tells the file's reader of a change, and throws if it could not. */
  readonly command?: (() => Promise<void>) | undefined;
}

/** Keeps one file on a secret's current token (M4). */
export class Watcher {
  readonly #secrets: SecretStore;
  readonly #log: Log;
  readonly #options: WatchOptions;
  /** Made before each change and removed once the command has succeeded, so that a restart never skips the command. */
  readonly #pendingFile: string;
  /** How many times the file's text has changed, and how many of those the command has been run for. */
  #changes: number;
  #notified = 0;
  #isWriting = false;

  constructor(secrets: SecretStore, log: Log, options: WatchOptions) {
    if (options.template !== undefined && !PLACEHOLDER.test(options.template)) {
      throw new StewardError('usage', 'The template has no place for the token', {
        remedy: 'Write {{ secret_id }} where it belongs.',
      });
    }
    this.#secrets = secrets;
    this.#log = log;
    this.#options = options;
    this.#pendingFile = siblingOf(options.to, 'pending');
    this.#changes = existsSync(this.#pendingFile) ? 1 : 0;
  }

  /** Returns whether the file's text changed. */
  async refresh(): Promise<boolean> {
    const { secret, to } = this.#options;
    const content = await this.#render();
    const hasChanged = await this.#write(content).catch((error: unknown) => {
      if (error instanceof StewardError) throw error;
      throw new StewardError('unwritable-file', `Cannot write ${to}: ${messageOf(error)}`, {
        remedy: 'Check that its folder exists and has room, and that this user may write there.',
      });
    });
    if (hasChanged) this.#log.info(`${to} now holds the current token of ${secret}.`);
    return hasChanged;
  }

  /** Runs the command, unless it has succeeded since the last change. */
  async notify(): Promise<void> {
    const { command } = this.#options;
    const seen = this.#changes;
    if (!command || seen === this.#notified) return;
    await command();
    this.#notified = seen;
    this.#clearPending();
  }

  /** Goes on until the signal aborts. No failure ends it, and a slow command does not hold up the file. */
  async follow({ clock, signal }: Timing, interval: number): Promise<void> {
    const warn = (error: unknown): void => {
      if (!signal.aborted) this.#log.warn(messageOf(error));
    };
    let notifying: Promise<unknown> | undefined;
    while (!signal.aborted) {
      // Early and never late, so that hosts which started together drift apart.
      const next = clock.now() + interval * (0.75 + Math.random() / 4);
      await this.refresh().catch(warn);
      notifying ??= this.notify()
        .catch(warn)
        .finally(() => (notifying = undefined));
      // A clock that was set back must not lengthen the wait.
      const wait = Math.min(interval, Math.max(0, next - clock.now()));
      await clock.sleep(wait, signal).catch(() => undefined);
    }
    await notifying;
  }

  async #write(content: Sensitive): Promise<boolean> {
    const { to, permissions = {}, command } = this.#options;
    const file = await readTokenFile(to, permissions);
    if (file.holds(content)) {
      // No command is owed for this, or one that runs `chmod` would run for ever.
      if (!file.hasPermissions) await file.replace(content);
      return false;
    }
    this.#isWriting = true;
    try {
      if (command && !existsSync(this.#pendingFile)) writeFileSync(this.#pendingFile, '', { flag: 'wx' });
      await file.replace(content);
      this.#changes++;
      return true;
    } finally {
      this.#isWriting = false;
      this.#clearPending();
    }
  }

  #clearPending(): void {
    if (this.#changes === this.#notified && !this.#isWriting) rmSync(this.#pendingFile, { force: true });
  }

  async #render(): Promise<Sensitive> {
    const { secret, to, template } = this.#options;
    const found = await this.#secrets.read(secret);
    const token = found && tokenIn(found.value)?.reveal();
    // Any other text could add settings to the file.
    if (token && isTokenShaped(token))
      return new Sensitive(template?.split(PLACEHOLDER).join(token) ?? token);
    throw new StewardError(
      'unresolved',
      `The secret ${secret} ${found ? 'holds no token' : 'does not exist or has no value'}, so ${to} is left as it is`,
      { remedy: 'Check its name, account and region, and that it has been rotated.' },
    );
  }
}
