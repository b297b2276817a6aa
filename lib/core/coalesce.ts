/**
 * Each caller gets the result of a `work` that started after its call. Callers that wait together share one, which
 * gets the input of the first of them.
 */
export function coalesce<T, Input = void>(work: (input: Input) => Promise<T>): (input: Input) => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  function start(input: Input): Promise<T> {
    next = undefined;
    const result = work(input);
    running = result.catch(() => undefined);
    return result;
  }
  return (input) => (next ??= running.then(() => start(input)));
}
