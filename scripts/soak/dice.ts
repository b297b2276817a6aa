import { digest } from '../../lib/core/digest.ts';

/** Seeded choices. Each actor has its own, so that its choices repeat however the actors interleave. */
export class Dice {
  readonly #seed: readonly unknown[];
  #throws = 0;

  constructor(...seed: unknown[]) {
    this.#seed = seed;
  }

  /** From 0 up to `limit`. */
  below(limit: number): number {
    return (Number.parseInt(digest([this.#seed, this.#throws++], 8), 16) / 2 ** 32) * limit;
  }

  chance(probability: number): boolean {
    return this.below(1) < probability;
  }

  pick<T>(items: readonly T[]): T {
    const item = items[Math.floor(this.below(items.length))];
    if (item === undefined) throw new RangeError('There is nothing to pick from.');
    return item;
  }
}
