/** Caches what `work` returns, by its input or by `keyOf` that. A rejected promise is cached like any other. */
export function memoize<Input, Result>(
  work: (input: Input) => Result,
  keyOf: (input: Input) => unknown = (input) => input,
): (input: Input) => Result {
  const results = new Map<unknown, Result>();
  return (input) => {
    const key = keyOf(input);
    const result = results.get(key) ?? work(input);
    results.set(key, result);
    return result;
  };
}
