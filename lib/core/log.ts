export interface Log {
  info(message: string): void;
  warn(message: string): void;
  /** How far a long piece of work has come. */
  progress?(what: string, done: number, total: number): void;
  /** Starts to show what a run waits for, and returns a function that ends the wait. */
  waiting?(what: string): () => void;
}

/** Lets a person who is watching see what `work` waits for, should it take long. */
export function whileWaiting<T>(log: Log | undefined, what: string, work: () => Promise<T>): Promise<T> {
  const end = log?.waiting?.(what);
  return end ? work().finally(end) : work();
}
