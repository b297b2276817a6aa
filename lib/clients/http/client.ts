import * as z from 'zod';
import { SECOND } from '../../core/clock.ts';
import type { Retry } from '../../core/error-codes.ts';
import { messageOf, StewardError } from '../../core/errors.ts';
import { isTransient, retry, wasRefused, type Timing } from '../../core/retry.ts';
import { revealAsJson, scrub, type Sensitive } from '../../core/sensitive.ts';
import { diagnose, type Connection } from './connection.ts';
import { HttpError, type Dialect, type Query, type Request } from './request.ts';

/** Long enough for a cluster to elect a new leader. */
const PATIENCE = 15 * SECOND;
const MAX_QUOTED = 500;

function queryString(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = new URLSearchParams(
    given.map(([key, value]): [string, string] => [key, String(value)]),
  ).toString();
  return text && `?${text}`;
}

function usualRemedy(status: number, when: Retry): string {
  if (status < 400) return 'Steward follows no redirect: give the address that it leads to.';
  return when === 'later' ? 'Correct that, then run again.' : "Check the cluster's health, then run again.";
}

/** Calls one cluster as one token. */
export class HttpClient {
  readonly #connection: Connection;
  readonly #dialect: Dialect;
  readonly #headers: Readonly<Record<string, Sensitive>>;
  readonly #timing: Timing;

  constructor(connection: Connection, dialect: Dialect, token: Sensitive | undefined, timing: Timing) {
    this.#connection = connection;
    this.#dialect = dialect;
    this.#headers = { ...connection.endpoint.headers, ...(token && { [dialect.tokenHeader]: token }) };
    this.#timing = timing;
  }

  get cluster(): string {
    return this.#connection.endpoint.cluster;
  }

  get address(): string {
    return this.#connection.endpoint.address;
  }

  get<Reply>(path: string, reply: z.ZodType<Reply>, query: Query = {}): Promise<Reply> {
    return this.send({ method: 'GET', path, query, reply });
  }

  /** Repeats a call that was refused, and a repeatable one whose outcome is unknown. */
  send<Reply>(request: Request<Reply> & { reply: z.ZodType<Reply> }): Promise<Reply>;
  send(request: Request<never>): Promise<void>;
  async send(request: Request<unknown>): Promise<unknown> {
    const { method, reply, repeatable = method === 'GET' || method === 'DELETE' } = request;
    const text = await retry(
      this.#timing,
      PATIENCE,
      () => this.#attempt(request),
      repeatable ? isTransient : wasRefused,
    );
    try {
      return reply?.parse(text === '' ? undefined : JSON.parse(text));
    } catch (error) {
      // Neither parser's own message is safe: both may quote the reply.
      const where = error instanceof z.ZodError ? `at "${error.issues[0]?.path.join('.')}"` : 'as JSON';
      throw new StewardError('bad-reply', `${this.#name(request)} got a reply that cannot be read ${where}`, {
        remedy: "Check that the address and the cluster's `type` agree.",
      });
    }
  }

  #name({ method, path }: Request<unknown>): string {
    return `${this.cluster}: ${method} ${this.address.replace(/\/+$/, '')}${path}`;
  }

  async #attempt(request: Request<unknown>): Promise<string> {
    const { signal } = this.#timing;
    const { json: body, secrets } = revealAsJson(request.body);
    const headers = Object.fromEntries(
      Object.entries(this.#headers).map(([name, value]) => [name, value.reveal()]),
    );
    const path = request.path + queryString({ ...this.#dialect.query, ...request.query });

    const { status, text } = await this.#connection
      .exchange({ method: request.method, path, headers, body }, signal)
      .catch((error: unknown) => {
        const { code, ...details } = diagnose(error);
        const message = `${this.#name(request)} got no answer: ${messageOf(error)}`;
        if (signal.aborted) throw new StewardError('deadline', message);
        throw new StewardError(code, message, details);
      });
    if (status < 300) return text;

    const when = this.#dialect.retry(status, text);
    // The body of a conflict is the other writer's variable, with its items.
    const quoted = status === 409 ? 'conflict' : scrub(text, [...secrets, ...Object.values(this.#headers)]);
    const message = `${this.#name(request)} answered ${status}: ${quoted.slice(0, MAX_QUOTED).replaceAll(/\s+/g, ' ').trim()}`;
    const remedy = this.#dialect.remedy(text) ?? usualRemedy(status, when);
    throw new HttpError(status, text, message, { remedy, retry: when });
  }
}
