import { Dice } from './dice.ts';
import { until } from './until.ts';

/** Someone who does one thing again and again. */
export interface Actor {
  readonly role: string;
  /** @default 1 */
  readonly copies?: number;
  /**
   * The mean number of rotations between two acts. If faults came by the clock, a busy machine would spend all its time
   * recovering from them.
   *
   * @default 0
   */
  readonly pause?: number;
  readonly act: (dice: Dice) => unknown;
}

interface Pace {
  readonly seed: number;
  readonly countRotations: () => number;
  readonly end: AbortSignal;
}

/** Runs every actor until `end`, and each at least once, so that even a short soak has seen them all. */
export async function runActors(
  actors: readonly Actor[],
  { seed, countRotations, end }: Pace,
): Promise<void> {
  async function rest(rotations: number): Promise<void> {
    const due = countRotations() + rotations;
    await until(() => countRotations() >= due || end.aborted, Infinity);
  }

  async function repeat({ role, pause = 0, act }: Actor, copy: number): Promise<void> {
    const dice = new Dice(seed, role, copy);
    await rest(dice.below(pause));
    do {
      await act(dice);
      await rest(dice.below(2 * pause));
    } while (!end.aborted);
  }

  await Promise.all(
    actors.flatMap((actor) => Array.from({ length: actor.copies ?? 1 }, (_, copy) => repeat(actor, copy))),
  );
}
