/** Each caller gets the result of a `work` that started after its call, and callers that wait together share one. */
export function coalesce<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  function start(): Promise<T> {
    next = undefined;
    const result = work();
    running = result.catch(() => undefined);
    return result;
  }
  return () => (next ??= running.then(start));
}
