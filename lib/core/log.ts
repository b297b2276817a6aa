export interface Log {
  info(message: string): void;
  warn(message: string): void;
  /** Adds some steps to the count that a person sees, and returns a function to call as each one ends. */
  progress?(steps: number): () => void;
  /** Starts to show what a run waits for, and returns a function that ends the wait. */
  waiting?(what: string): () => void;
}

/** Lets a person who is watching see what `work` waits for, should it take long. */
export function whileWaiting<T>(log: Log | undefined, what: string, work: () => Promise<T>): Promise<T> {
  const end = log?.waiting?.(what);
  return end ? work().finally(end) : work();
}
