import { randomInt } from 'node:crypto';
import pMap from 'p-map';
import { MAX_CONNECTIONS } from '../clients/http/connection.ts';
import { failureOf, type Failure, type Subject } from '../core/failure.ts';
import type { Reader } from './run.ts';

const rotated = <T>(items: readonly T[], start: number): T[] => [
  ...items.slice(start),
  ...items.slice(0, start),
];

type Attempt<Item, Result> =
  | { readonly item: Item; readonly result: Result; readonly failure?: undefined }
  | { readonly item: Item; readonly result?: undefined; readonly failure: Failure };

/**
 * Does `work` for each item, a few at a time, and lets no failure stop the others (S2). It starts at a random item,
 * so that what one run's deadline cuts off is reached by another (S3). The attempts keep the items' order.
 */
export async function settleEach<Item, Result>(
  { log, stopping }: Reader,
  items: readonly Item[],
  subjectOf: (item: Item) => Subject,
  work: (item: Item) => Promise<Result>,
  concurrency = MAX_CONNECTIONS,
): Promise<Attempt<Item, Result>[]> {
  async function attempt(item: Item): Promise<Attempt<Item, Result>> {
    try {
      stopping.throwIfAborted();
      return { item, result: await work(item) };
    } catch (error) {
      return { item, failure: failureOf(log, subjectOf(item), error) };
    }
  }
  const start = randomInt(items.length || 1);
  const attempts = await pMap(rotated(items, start), attempt, { concurrency });
  return rotated(attempts, -start);
}

/** As `settleEach`, for a caller that does not need to know which item came to what. */
export async function attemptEach<Item, Result>(
  ...settings: Parameters<typeof settleEach<Item, Result>>
): Promise<{ results: Result[]; failures: Failure[] }> {
  const attempts = await settleEach(...settings);
  return {
    results: attempts.flatMap(({ result, failure }) => (failure ? [] : [result])),
    failures: attempts.flatMap(({ failure }) => failure ?? []),
  };
}
