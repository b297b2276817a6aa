/** A number of invocations that may run at once. The others wait, in the order in which they came. */
export class Concurrency {
  readonly #limit: number;
  readonly #waiting: (() => void)[] = [];
  #running = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isUsedUp(): boolean {
    return this.#running >= this.#limit;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.isUsedUp) await new Promise<void>((wake) => this.#waiting.push(wake));
    else this.#running++;
    try {
      return await work();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#running--;
    }
  }
}
