/** Lets a few calls run at a time. The others wait here, where none of their time limits has started. */
export class Turns {
  #free: number;
  readonly #firstTries: (() => void)[] = [];
  readonly #repeats: (() => void)[] = [];

  constructor(count: number) {
    this.#free = count;
  }

  /** A repeat goes before every first try, because its patience is running. */
  async take(as: 'first try' | 'repeat'): Promise<void> {
    const queue = as === 'repeat' ? this.#repeats : this.#firstTries;
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((start) => queue.push(start));
  }

  giveBack(): void {
    const start = this.#repeats.shift() ?? this.#firstTries.shift();
    if (start) start();
    else this.#free++;
  }
}
