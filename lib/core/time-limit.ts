/**
 * Aborts with `signal`, or after `ms`. It keeps no process alive. `AbortSignal.timeout` will not do: Node 20 collects one
 * that only `AbortSignal.any` refers to, and it then never fires.
 */
export function withTimeLimit(signal: AbortSignal, ms: number): AbortSignal {
  const limit = new AbortController();
  setTimeout(() => limit.abort(), ms).unref();
  return AbortSignal.any([signal, limit.signal]);
}
