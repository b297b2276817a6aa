import type * as z from 'zod';
import type { Retry } from '../../core/error-codes.ts';
import { StewardError, type ErrorDetails } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import type { Body } from './body.ts';

/** What a product's client knows about its server. */
export interface Dialect {
  readonly tokenHeader: string;
  /** Sent with every call. */
  readonly query?: Query;
  /** Neither product's status tells this alone: most of their 500s are permanent. */
  retry(status: number, text: string): Retry;
  remedy(text: string): string | undefined;
}

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export interface Request<Reply> {
  readonly method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Build it with `path`. */
  readonly path: string;
  readonly query?: Query;
  /** Sent as JSON, with any `Sensitive` in it revealed. */
  readonly body?: unknown;
  /** In place of `body`: sent as it is. */
  readonly text?: Sensitive;
  /** In place of `body`: bytes of any length, opened anew for each try. */
  readonly stream?: () => Body;
  /** Whether sending it twice does no harm. By default, only a GET or a DELETE. */
  readonly repeatable?: boolean;
  /** Milliseconds for one try, from sending it to the reply's last byte. By default, 20 seconds. */
  readonly timeLimit?: number;
  /** Parses the reply's JSON. Without it, the reply is discarded. */
  readonly reply?: z.ZodType<Reply>;
}

/** A template tag that keeps each value within its own segment of the path. */
export function path(literals: TemplateStringsArray, ...values: readonly string[]): string {
  const dots = values.find((value) => /^\.{0,2}$/.test(value));
  if (dots !== undefined)
    throw new StewardError('invalid-name', `"${dots}" cannot be the name of anything in a cluster`);
  return String.raw({ raw: literals }, ...values.map(encodeURIComponent));
}

/** A server's answer other than success. */
export class HttpError extends StewardError {
  readonly status: number;
  /** Private, because it may echo a secret that was sent. */
  readonly #text: string;

  constructor(status: number, text: string, message: string, details: ErrorDetails) {
    super(status === 401 || status === 403 ? 'denied' : 'rejected', message, details);
    this.status = status;
    this.#text = text;
  }

  says(pattern: RegExp): boolean {
    return pattern.test(this.#text);
  }
}

/** Whether the server answered with this status, or with text that matches. */
export function answered(error: unknown, answer: number | RegExp): error is HttpError {
  return (
    error instanceof HttpError && (typeof answer === 'number' ? error.status === answer : error.says(answer))
  );
}

/** A rejection handler that turns these answers into `undefined`. */
export function tolerate(...answers: readonly (number | RegExp)[]): (error: unknown) => undefined {
  return (error) => {
    if (!answers.some((answer) => answered(error, answer))) throw error;
    return undefined;
  };
}
