import { retryOf, type ErrorCode, type Retry } from './error-codes.ts';

export interface ErrorDetails {
  /** What the reader can do about it, as a sentence. */
  readonly remedy?: string | undefined;
  /** In place of what is usual for the code. */
  readonly retry?: Retry | undefined;
  readonly cause?: unknown;
}

/** A failure that Steward can explain. Its message never holds a secret. */
export class StewardError extends Error {
  override readonly name = 'StewardError';
  readonly code: ErrorCode;
  readonly retry: Retry;
  readonly #problem: string;

  constructor(code: ErrorCode, message: string, { remedy, retry = retryOf(code), cause }: ErrorDetails = {}) {
    super(remedy ? `${message.replace(/\.$/, '')}. ${remedy}` : message, cause ? { cause } : {});
    this.code = code;
    this.retry = retry;
    this.#problem = message;
  }

  /** For a caller who knows better what to do about it. */
  withRemedy(remedy: string): StewardError {
    return new StewardError(this.code, this.#problem, { remedy, retry: this.retry, cause: this.cause });
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const codeOf = (error: unknown): ErrorCode =>
  error instanceof StewardError ? error.code : 'unexpected';

export const hasCode = (error: unknown, code: ErrorCode): boolean => codeOf(error) === code;
