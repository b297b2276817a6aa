export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Splits a list, in order, into lists whose JSON takes about `maxBytes` at most. */
export function inBatches<T>(items: readonly T[], maxBytes: number): T[][] {
  const batches: T[][] = [];
  let room = 0;
  for (const item of items) {
    const bytes = jsonBytes(item) + ','.length;
    if (bytes > room) {
      batches.push([]);
      room = maxBytes;
    }
    batches.at(-1)?.push(item);
    room -= bytes;
  }
  return batches;
}
