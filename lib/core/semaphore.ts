/** Lets at most `limit` pieces of work run at a time. The others wait in the order in which they came. */
export class Semaphore {
  #free: number;
  readonly #urgent: (() => void)[] = [];
  readonly #waiting: (() => void)[] = [];

  constructor(limit: number) {
    this.#free = limit;
  }

  get isFull(): boolean {
    return this.#free === 0;
  }

  /** Urgent work goes before all that is not. */
  async acquire({ isUrgent = false } = {}): Promise<void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((start) => (isUrgent ? this.#urgent : this.#waiting).push(start));
  }

  release(): void {
    const start = this.#urgent.shift() ?? this.#waiting.shift();
    if (start) start();
    else this.#free++;
  }

  /** With a slot free, `work` starts before this returns, so the caller can cancel it at once. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.isFull) await this.acquire();
    else this.#free--;
    try {
      return await work();
    } finally {
      this.release();
    }
  }
}
