/** Lets at most `limit` pieces of work run at a time. The others wait in the order in which they came. */
export class Semaphore {
  #free: number;
  readonly #urgent = new Set<() => void>();
  readonly #waiting = new Set<() => void>();

  constructor(limit: number) {
    this.#free = limit;
  }

  get isFull(): boolean {
    return this.#free === 0;
  }

  /** Urgent work goes before all that is not. */
  async acquire({ isUrgent = false } = {}): Promise<void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((start) => (isUrgent ? this.#urgent : this.#waiting).add(start));
  }

  release(): void {
    const queue = this.#urgent.size > 0 ? this.#urgent : this.#waiting;
    const [start] = queue;
    if (start && queue.delete(start)) start();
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
