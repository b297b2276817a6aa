interface Details {
  /** What the reader can do about it, as a sentence. */
  readonly remedy?: string | undefined;
  /** Whether the same work may succeed later with nothing changed. */
  readonly transient?: boolean;
  readonly cause?: unknown;
}

/** A failure that Steward can explain. Its message never holds a secret. */
export class StewardError extends Error {
  override readonly name = 'StewardError';
  readonly code: string;
  readonly transient: boolean;

  constructor(code: string, message: string, { remedy, transient = false, cause }: Details = {}) {
    super(remedy ? `${message.replace(/\.$/, '')}. ${remedy}` : message, cause ? { cause } : {});
    this.code = code;
    this.transient = transient;
  }
}

/** What a summary keeps of a failed piece of work. */
export interface Failure {
  readonly subject: string;
  readonly code: string;
  readonly message: string;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const hasCode = (error: unknown, code: string): boolean =>
  error instanceof StewardError && error.code === code;

export const isTransient = (error: unknown): boolean => error instanceof StewardError && error.transient;

export function failureOf(subject: string, error: unknown): Failure {
  return {
    subject,
    code: error instanceof StewardError ? error.code : 'unexpected',
    message: messageOf(error),
  };
}
