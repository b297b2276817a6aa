import { Readable } from 'node:stream';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Dispatcher } from 'undici';
import { messageOf, StewardError } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import { formatDuration } from '../../values/durations.ts';
import type { Body } from './body.ts';
import { CallDeadline } from './call-deadline.ts';
import { certificatesInUse, chainOf, type Certificate, type Chain } from './certificates.ts';
import { diagnose } from './diagnosis.ts';
import { MAX_CONNECTIONS, openDispatcher, sniOf } from './dispatcher.ts';
import { usesTls, type Route } from './route.ts';

export { MAX_CONNECTIONS };

export interface Endpoint {
  readonly cluster: string;
  /** As it is declared. */
  readonly address: string;
  readonly route: Route;
  /** By names in lower case. */
  readonly headers: Readonly<Record<string, Sensitive>>;
  readonly tls: {
    readonly ca?: Sensitive | undefined;
    readonly cert?: Sensitive | undefined;
    readonly key?: Sensitive | undefined;
    readonly skipVerify?: boolean | undefined;
  };
}

interface Call {
  /** What an error calls it. */
  readonly name: string;
  readonly method: string;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body: string | Body | undefined;
  readonly timeLimit: number;
}

const tooSlow = ({ name, timeLimit }: Call): StewardError =>
  new StewardError('unreachable', `${name} got no whole answer within ${formatDuration(timeLimit)}`, {
    remedy: 'Check the health of the cluster, and of any gateway before it.',
    retry: 'now-if-harmless',
  });

function secureContextOf({ cluster, tls: { ca, cert, key } }: Endpoint): SecureContext | undefined {
  if (!ca && !cert) return undefined;
  try {
    // Go trusts each certificate that it is given. OpenSSL would insist on a root above it.
    return createSecureContext({
      ca: ca?.reveal(),
      cert: cert?.reveal(),
      key: key?.reveal(),
      allowPartialTrustChain: Boolean(ca),
    });
  } catch (error) {
    throw new StewardError('tls', `${cluster}: its TLS settings cannot be used: ${messageOf(error)}`, {
      remedy: 'Give `tls.cert` and `tls.key` as PEM text that belongs together.',
    });
  }
}

/** The kept-alive connections to one cluster. Redirects are never followed, so a token goes nowhere else. */
export class Connection {
  readonly endpoint: Endpoint;
  /** Calls wait here, and not in undici's queue, where their time limits would be running. */
  readonly turns = new Semaphore(MAX_CONNECTIONS);
  readonly #dispatcher: Dispatcher;
  /** By fingerprint, since one address may lead to several servers. */
  readonly #chains = new Map<string, Chain>();

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint;
    this.#dispatcher = openDispatcher(endpoint.route, {
      secureContext: secureContextOf(endpoint),
      rejectUnauthorized: !endpoint.tls.skipVerify,
      onCertificate: (peer) => this.#chains.set(peer.fingerprint256, chainOf(peer)),
    });
  }

  /** Those that it was given, and those that servers have presented so far. It makes no call. */
  certificates(): Certificate[] {
    const { route, tls } = this.endpoint;
    if (!usesTls(route)) return [];
    return certificatesInUse(tls.skipVerify ? { cert: tls.cert } : tls, [...this.#chains.values()]);
  }

  /** Sends a call once, and has `read` take its reply, all within the call's time limit. */
  async exchange<Reply>(
    call: Call,
    run: AbortSignal,
    read: (status: number, body: Body) => Promise<Reply>,
  ): Promise<Reply> {
    const { route } = this.endpoint;
    const deadline = new CallDeadline(call.timeLimit, run);
    const { signal } = deadline;
    const fail = (error: unknown): never => {
      const message = `${call.name} got no answer: ${messageOf(error)}`;
      if (run.aborted) throw new StewardError('deadline', message);
      if (signal.aborted) throw tooSlow(call);
      const { code, ...details } = diagnose(error, route);
      throw new StewardError(code, message, details);
    };

    async function* earningTime(chunks: Body): Body {
      for await (const chunk of chunks) {
        deadline.extendFor(chunk.length);
        yield chunk;
      }
    }

    async function* receive(chunks: Body): Body {
      try {
        yield* earningTime(chunks);
      } catch (error) {
        fail(error);
      }
    }

    const request = {
      origin: route.origin,
      servername: sniOf(route),
      method: call.method,
      path: route.pathPrefix + call.path,
      headers: { host: route.host, ...call.headers },
      body: typeof call.body === 'object' ? Readable.from(earningTime(call.body)) : call.body,
      signal,
    };
    try {
      const reply = await deadline.race(() => this.#dispatcher.request(request)).catch(fail);
      return await read(reply.statusCode, receive(reply.body));
    } finally {
      deadline.clear();
    }
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
