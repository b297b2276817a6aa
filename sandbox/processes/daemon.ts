import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, StewardError } from '../../lib/core/errors.ts';
import { atExit } from './cleanup.ts';
import { cleanEnvironment } from './environment.ts';
import { type Ports, reservePorts } from './ports.ts';
import { killTree, processTree, type RunningProcess, runningProcesses } from './process-tree.ts';
import { type ScratchFolder, scratchFolder } from './scratch-folder.ts';
import { until } from './until.ts';
import { startWatcher, type Watcher } from './watcher.ts';

const PATIENCE_MS = 90_000;
const LOG_TAIL_LINES = 20;

/** A server program with a folder and ports of its own, which it keeps across restarts. */
export class Daemon {
  readonly ports: Ports;
  readonly #name: string;
  readonly #folder: ScratchFolder;
  readonly #watcher: Watcher;
  readonly #killFamily: () => void;
  #child: ChildProcess | undefined;
  /** The program and whatever outlived its earlier runs, as a Nomad client's tasks do. */
  #family: RunningProcess[] = [];
  #stopped = false;

  static async create(name: string): Promise<Daemon> {
    return new Daemon(name, await reservePorts());
  }

  private constructor(name: string, ports: Ports) {
    this.ports = ports;
    this.#name = name;
    this.#folder = scratchFolder(name);
    this.#watcher = startWatcher(this.#folder.path);
    this.#killFamily = atExit(() => {
      this.#stopped = true;
      killTree(this.#family);
      this.#watcher.dismiss();
    });
  }

  get running(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  path(...segments: string[]): string {
    return join(this.#folder.path, ...segments);
  }

  /** Writes a file into the daemon's folder, and returns its path. */
  write(name: string, text: string): string {
    writeFileSync(this.path(name), text);
    return this.path(name);
  }

  async start(program: string, args: readonly string[]): Promise<void> {
    if (this.#stopped) throw new StewardError('sandbox-stopped', `${this.#name} was stopped for good.`);
    const log = openSync(this.path('log'), 'a');
    const child = spawn(program, args, {
      env: { ...cleanEnvironment(), TMPDIR: this.path() },
      stdio: ['ignore', log, log],
      // Out of reach of Ctrl-C: were it to die first, we could no longer find its children.
      detached: true,
    });
    closeSync(log);
    this.#child = child;
    this.#watcher.follow(child.pid);
    child.once('exit', () => this.#watcher.follow(undefined));
    this.#family.push(...runningProcesses().filter(({ pid }) => pid === child.pid));
    await once(child, 'spawn');
  }

  /** Repeats `check` until it neither throws nor returns something false. */
  async waitUntil(state: string, check: () => Promise<unknown>): Promise<void> {
    let lastError = 'none';
    const outcome = await until(PATIENCE_MS, async () => {
      if (!this.running || this.#stopped) return 'exited';
      try {
        return Boolean(await check()) && 'ready';
      } catch (error) {
        lastError = messageOf(error);
        return false;
      }
    });
    if (outcome === 'ready') return;
    const tail = this.#stopped ? [] : readFileSync(this.path('log'), 'utf8').trimEnd().split('\n');
    const summary = `${this.#name} ${outcome ?? 'timed out'} before ${state}.`;
    const lines = [summary, `Last error: ${lastError}`, ...tail.slice(-LOG_TAIL_LINES)];
    throw new StewardError('sandbox-failed', lines.join('\n'));
  }

  /** A crash: the program dies at once, and its children and its data stay. */
  async kill(): Promise<void> {
    if (!this.#child || !this.running) return;
    this.#family = processTree(this.#family);
    this.#child.kill('SIGKILL');
    await once(this.#child, 'exit');
  }

  async stop(): Promise<void> {
    this.#killFamily();
    await this.kill();
    this.#folder.remove();
    this.ports.release();
  }
}

/** Runs `start`, and stops what it had begun if it fails. */
export async function orStop<T>(started: { stop(): Promise<void> }, start: () => Promise<T>): Promise<T> {
  try {
    return await start();
  } catch (error) {
    await started.stop();
    throw error;
  }
}
