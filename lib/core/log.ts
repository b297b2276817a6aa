export interface Log {
  info(message: string): void;
  warn(message: string): void;
  /** How far a long piece of work has come. */
  progress?(what: string, done: number, total: number): void;
}
