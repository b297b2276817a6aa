import { checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls';
import { Pool } from 'undici';
import { SECOND } from '../../core/clock.ts';
import { messageOf, StewardError } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import { formatDuration } from '../../values/durations.ts';
import type { Body } from './body.ts';
import { CallDeadline } from './call-deadline.ts';
import { diagnose } from './diagnosis.ts';
import { Turns } from './turns.ts';

/** Nomad allows an address 100 connections, and gains little from more than this many. */
export const MAX_CONNECTIONS = 8;
const CONNECT_TIMEOUT = 5 * SECOND;

export interface Endpoint {
  readonly cluster: string;
  readonly address: string;
  readonly headers: Readonly<Record<string, Sensitive>>;
  readonly tls: {
    readonly ca?: Sensitive | undefined;
    readonly cert?: Sensitive | undefined;
    readonly key?: Sensitive | undefined;
    readonly serverName?: string | undefined;
    readonly skipVerify?: boolean | undefined;
  };
}

interface Call {
  /** What an error calls it. */
  readonly name: string;
  readonly method: string;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body: string | undefined;
  readonly timeLimit: number;
}

function noAnswer(
  { name, timeLimit }: Call,
  error: unknown,
  run: AbortSignal,
  isLate: boolean,
): StewardError {
  const message = `${name} got no answer: ${messageOf(error)}`;
  if (run.aborted) return new StewardError('deadline', message);
  if (isLate) {
    return new StewardError(
      'unreachable',
      `${name} got no whole answer within ${formatDuration(timeLimit)}`,
      {
        remedy: 'Check the health of the cluster, and of any gateway before it.',
        retry: 'now-if-harmless',
      },
    );
  }
  const { code, ...details } = diagnose(error);
  return new StewardError(code, message, details);
}

function secureContextOf({ cluster, tls: { ca, cert, key } }: Endpoint): SecureContext | undefined {
  try {
    return (
      (ca ?? cert) && createSecureContext({ ca: ca?.reveal(), cert: cert?.reveal(), key: key?.reveal() })
    );
  } catch (error) {
    throw new StewardError('tls', `${cluster}: its TLS settings cannot be used: ${messageOf(error)}`, {
      remedy: 'Give `tls.cert` and `tls.key` as PEM text that belongs together.',
    });
  }
}

/** The kept-alive connections to one cluster. Redirects are never followed, so a token goes nowhere else. */
export class Connection {
  readonly endpoint: Endpoint;
  readonly turns = new Turns(MAX_CONNECTIONS);
  readonly #pool: Pool;
  readonly #prefix: string;

  constructor(endpoint: Endpoint) {
    const { origin, pathname } = new URL(endpoint.address);
    const { serverName, skipVerify } = endpoint.tls;
    this.endpoint = endpoint;
    this.#prefix = pathname.replace(/\/+$/, '');
    this.#pool = new Pool(origin, {
      connections: MAX_CONNECTIONS,
      // These count only silence. Each call has a deadline for the whole of it instead.
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: {
        timeout: CONNECT_TIMEOUT,
        secureContext: secureContextOf(endpoint),
        rejectUnauthorized: !skipVerify,
        servername: serverName,
        checkServerIdentity: (host, certificate) => checkServerIdentity(serverName ?? host, certificate),
      },
    });
  }

  /** Sends a call once, and has `read` take its reply, all within the call's time limit. */
  async exchange<Reply>(
    call: Call,
    run: AbortSignal,
    read: (status: number, body: Body) => Promise<Reply>,
  ): Promise<Reply> {
    const { method, headers, body, timeLimit } = call;
    const deadline = new CallDeadline(timeLimit, run);
    const { signal } = deadline;
    const fail = (error: unknown): never => {
      throw noAnswer(call, error, run, signal.aborted);
    };

    async function* receive(chunks: Body): Body {
      try {
        for await (const chunk of chunks) {
          deadline.extendFor(chunk.length);
          yield chunk;
        }
      } catch (error) {
        fail(error);
      }
    }

    try {
      const request = { method, path: this.#prefix + call.path, headers, body, signal };
      const reply = await deadline.race(() => this.#pool.request(request)).catch(fail);
      return await read(reply.statusCode, receive(reply.body));
    } finally {
      deadline.clear();
    }
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}
