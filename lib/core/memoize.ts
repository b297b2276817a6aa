/** Does `work` once for each input, or for each `keyOf` one. Callers share a promise, and so its failure too. */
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
