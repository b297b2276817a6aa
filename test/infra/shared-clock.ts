import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SECOND } from '../../lib/core/clock.ts';
import type { LambdaFunction } from '../../sandbox/aws/stand-in.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';

/** It skips by whole steps, so that many sleepers wake together. */
const STEP = 5 * SECOND;

/**
 * One clock for the stand-in and for functions' processes. It keeps real time while any of them works, and skips ahead
 * while all are asleep, so minutes of waiting take moments and a slow machine changes no outcome.
 */
export class SharedClock {
  /** The functions that were started with `environment`. */
  readonly functions: LambdaFunction[] = [];
  readonly environment: Record<string, string>;
  readonly #folder = scratchFolder('clock').path;
  readonly #sleepers = new Set<{ until: number; wake: () => void }>();
  readonly #ticker = setInterval(() => this.#tick(), 5);
  #offset = 0;

  /** The agents keep real time. A clock that starts far enough `behind` never finds their new tokens old. */
  constructor(behind = 0) {
    mkdirSync(join(this.#folder, 'asleep'));
    this.skip(-behind);
    const preload = JSON.stringify(join(import.meta.dirname, 'shared-clock.cjs'));
    this.environment = { SHARED_CLOCK: this.#folder, NODE_OPTIONS: `--require ${preload}` };
  }

  readonly now = () => Date.now() + this.#offset;

  readonly sleep = (ms: number, signal: AbortSignal) =>
    new Promise<void>((wake, fail) => {
      signal.throwIfAborted();
      signal.addEventListener('abort', () => fail(signal.reason));
      this.#sleepers.add({ until: this.now() + ms, wake });
    });

  skip(ms: number): void {
    this.#offset += ms;
    writeFileSync(join(this.#folder, 'next'), String(this.#offset));
    renameSync(join(this.#folder, 'next'), join(this.#folder, 'offset'));
  }

  /** Lets time pass for the stand-in too, until `work` is done. */
  async skipThrough(work: Promise<unknown>): Promise<void> {
    const skipping = setInterval(() => this.#running() === 0 && this.#skipTo([]), 5);
    await work.finally(() => clearInterval(skipping));
  }

  stop(): void {
    clearInterval(this.#ticker);
  }

  #running(): number {
    return this.functions.reduce((sum, { running }) => sum + running, 0);
  }

  #tick(): void {
    const due = [...this.#sleepers].filter(({ until }) => until <= this.now());
    for (const sleeper of due) {
      this.#sleepers.delete(sleeper);
      sleeper.wake();
    }
    const running = this.#running();
    if (due.length > 0 || running === 0) return;
    const asleep = readdirSync(join(this.#folder, 'asleep')).map((pid) => this.#wakingOf(pid));
    if (asleep.length >= running) this.#skipTo(asleep);
  }

  #skipTo(wakings: number[]): void {
    const next = Math.min(...wakings, ...[...this.#sleepers].map(({ until }) => until));
    if (next > this.now() && next < Infinity) this.skip(Math.ceil((next - this.now()) / STEP) * STEP);
  }

  /** Zero for a process that has just woken. */
  #wakingOf(pid: string): number {
    try {
      return Number(readFileSync(join(this.#folder, 'asleep', pid), 'utf8'));
    } catch {
      return 0;
    }
  }
}
