import { SECOND } from '../../core/clock.ts';

/** A body that moves faster than this is never cut short, however long it is. */
const SLOWEST_BYTES_PER_SECOND = 100_000;

/** Ends one whole call: at its own time limit, or at the run's deadline. */
export class CallDeadline {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #run: AbortSignal;
  #timer: NodeJS.Timeout;
  /** Milliseconds that the call has earned since the timer was set. */
  #earned = 0;

  constructor(timeLimit: number, run: AbortSignal) {
    this.#run = run;
    this.#timer = setTimeout(this.#expire, timeLimit);
    run.addEventListener('abort', this.#abort);
    if (run.aborted) this.#abort();
  }

  extendFor(bytes: number): void {
    this.#earned += (bytes / SLOWEST_BYTES_PER_SECOND) * SECOND;
  }

  /** undici heeds a signal only once it has connected. */
  race<T>(start: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      this.signal.addEventListener('abort', () => reject(this.signal.reason));
      start().then(resolve, reject);
    });
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.#run.removeEventListener('abort', this.#abort);
  }

  readonly #abort = (): void => this.#controller.abort(this.#run.reason);

  readonly #expire = (): void => {
    if (this.#earned === 0) this.#abort();
    else this.#timer = setTimeout(this.#expire, this.#earned);
    this.#earned = 0;
  };
}
