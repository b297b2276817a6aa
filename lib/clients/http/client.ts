import * as z from 'zod';
import { SECOND } from '../../core/clock.ts';
import type { Retry } from '../../core/error-codes.ts';
import { StewardError } from '../../core/errors.ts';
import { whileWaiting } from '../../core/log.ts';
import { isTransient, retry, wasRefused, type Timing } from '../../core/retry.ts';
import { revealAsJson, type Sensitive } from '../../core/sensitive.ts';
import { BodyTooLong, readInPieces, readText, type Body } from './body.ts';
import type { Connection } from './connection.ts';
import { quote } from './quotation.ts';
import { listOf } from './reply.ts';
import { HttpError, type Dialect, type Query, type Request } from './request.ts';

/** Long enough for a cluster to elect a new leader. */
const PATIENCE = 15 * SECOND;
const TIME_LIMIT = 20 * SECOND;
const WITHHELD = 'its reason is not shown, because it may quote a secret that the call carried';

const anyList = listOf(z.unknown());

/** A later query's value replaces an earlier one's, unless it is `undefined`. */
function queryString(...queries: readonly (Query | undefined)[]): string {
  const parameters = new URLSearchParams();
  for (const [key, value] of queries.flatMap((query) => Object.entries(query ?? {})))
    if (value !== undefined) parameters.set(key, String(value));
  return parameters.size > 0 ? `?${parameters.toString()}` : '';
}

function usualRemedy(status: number, when: Retry): string {
  if (status < 400) return 'Steward follows no redirect: give the address that it leads to.';
  return when === 'later' ? 'Correct that, then run again.' : "Check the cluster's health, then run again.";
}

/** Explains a reply that could not be read, and leaves any other error as it is. */
function unreadable(call: string, error: unknown): unknown {
  if (error instanceof BodyTooLong)
    return new StewardError('bad-reply', `${call} got too long a reply. ${error.message} Check the address.`);
  if (!(error instanceof z.ZodError || error instanceof SyntaxError)) return error;
  // Neither parser's own message is safe: both may quote the reply.
  const where = error instanceof z.ZodError ? `at "${error.issues[0]?.path.join('.')}"` : 'as JSON';
  return new StewardError('bad-reply', `${call} got a reply that cannot be read ${where}`, {
    remedy: "Check that the address and the cluster's `type` agree.",
  });
}

export type HttpReader = Pick<HttpClient, 'cluster' | 'address' | 'get' | 'list' | 'refuses'>;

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

  /**
   * Reads a list that may be long as a stream, and holds only what `keep` returns: `undefined` drops an item.
   * A list that is cut off is read again from its start, so `keep` may see an item twice.
   */
  list<Item, Kept>(
    path: string,
    item: z.ZodType<Item>,
    keep: (item: Item) => Kept | undefined,
    query: Query = {},
  ): Promise<Kept[]> {
    return this.#call({ method: 'GET', path, query }, async (body) => {
      const all: Kept[] = [];
      for await (const piece of readInPieces(body)) {
        for (const wire of anyList.parse(JSON.parse(piece))) {
          const kept = keep(item.parse(wire));
          if (kept !== undefined) all.push(kept);
        }
      }
      return all;
    });
  }

  /** Has `read` take a reply of any length as it arrives. If that is cut off, `read` is called again with a new one. */
  download<Reply>(path: string, timeLimit: number, read: (body: Body) => Promise<Reply>): Promise<Reply> {
    return this.#call({ method: 'GET', path, timeLimit }, read);
  }

  /** Sends a write that the server is certain to refuse, and tells whether it does so for this reason. */
  async refuses(path: string, body: unknown, reason: RegExp): Promise<boolean> {
    try {
      await this.send({ method: 'PUT', path, body, repeatable: true });
      return false;
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      return error.says(reason);
    }
  }

  send<Reply>(request: Request<Reply> & { reply: z.ZodType<Reply> }): Promise<Reply>;
  send(request: Request<never>): Promise<void>;
  send(request: Request<unknown>): Promise<unknown> {
    return this.#call(request, async (body) => {
      const text = await readText(body);
      return request.reply?.parse(text === '' ? undefined : JSON.parse(text));
    });
  }

  /** Repeats a call that was refused, and a repeatable one whose outcome is unknown. */
  async #call<Reply>(request: Request<unknown>, read: (body: Body) => Promise<Reply>): Promise<Reply> {
    const { method, repeatable = method === 'GET' || method === 'DELETE' } = request;
    const { turns, endpoint } = this.#connection;
    let tries = 0;
    const attempt = async (): Promise<Reply> => {
      // A repeat goes before the calls that have not begun, because its patience is running.
      if (tries++ > 0) await turns.acquire({ isUrgent: true });
      return this.#attempt(request, read).finally(() => turns.release());
    };
    // Patience starts with the first try, however long the call has waited for it.
    await turns.acquire();
    return whileWaiting(this.#timing.log, `${this.cluster} to answer at ${endpoint.route.location}`, () =>
      retry(this.#timing, PATIENCE, attempt, repeatable ? isTransient : wasRefused),
    );
  }

  async #attempt<Reply>(request: Request<unknown>, read: (body: Body) => Promise<Reply>): Promise<Reply> {
    const { method, timeLimit = TIME_LIMIT } = request;
    const name = `${this.cluster}: ${method} ${this.#connection.endpoint.route.location}${request.path}`;
    const path = request.path + queryString(this.#dialect.query, request.query);
    const { json, secrets } = request.text
      ? { json: request.text.reveal(), secrets: [request.text] }
      : revealAsJson(request.body);
    const headers = Object.fromEntries(
      Object.entries(this.#headers).map(([header, value]) => [header, value.reveal()]),
    );
    const call = { name, method, path, headers, body: request.stream?.() ?? json, timeLimit };
    try {
      return await this.#connection.exchange(call, this.#timing.signal, async (status, body) => {
        if (status < 300) return read(body);
        throw this.#refusal(name, status, await readText(body), secrets);
      });
    } catch (error) {
      throw unreadable(name, error);
    }
  }

  #refusal(call: string, status: number, text: string, inBody: readonly Sensitive[]): HttpError {
    const { proxy } = this.#connection.endpoint.route;
    const sent = { headers: Object.values(this.#headers), body: inBody, proxy };
    // The body of a conflict is the other writer's variable, with its items.
    const quoted = status === 409 ? 'conflict' : quote(text, sent);
    const message = `${call} answered ${status}: ${quoted ?? WITHHELD}`;
    const when = this.#dialect.retry(status, text);
    const remedy = this.#dialect.remedy(text) ?? usualRemedy(status, when);
    return new HttpError(status, text, message, { remedy, retry: when });
  }
}
