import { randomInt } from 'node:crypto';
import pMap from 'p-map';
import { MAX_CONNECTIONS } from '../clients/http/connection.ts';
import { failureOf, type Failure, type Subject } from '../core/failure.ts';
import type { Reader } from './run.ts';

/**
 * Does `work` for each item, a few at a time, and lets no failure stop the others (S2). It starts at a random item,
 * so that what one run's deadline cuts off is reached by another (S3). Results keep the items' order.
 */
export async function attemptEach<Item, Result>(
  { log, stopping }: Reader,
  items: readonly Item[],
  subjectOf: (item: Item) => Subject,
  work: (item: Item) => Promise<Result>,
  concurrency = MAX_CONNECTIONS,
): Promise<{ results: Result[]; failures: Failure[] }> {
  const entries = [...items.entries()];
  const start = randomInt(entries.length || 1);
  const outcomes: ({ result: Result } | { failure: Failure })[] = [];
  await pMap(
    [...entries.slice(start), ...entries.slice(0, start)],
    async ([index, item]) => {
      try {
        stopping.throwIfAborted();
        outcomes[index] = { result: await work(item) };
      } catch (error) {
        outcomes[index] = { failure: failureOf(log, subjectOf(item), error) };
      }
    },
    { concurrency },
  );
  return {
    results: outcomes.flatMap((outcome) => ('result' in outcome ? [outcome.result] : [])),
    failures: outcomes.flatMap((outcome) => ('failure' in outcome ? [outcome.failure] : [])),
  };
}
