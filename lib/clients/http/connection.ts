import { checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls';
import { Pool } from 'undici';
import { SECOND } from '../../core/clock.ts';
import type { ErrorCode, Retry } from '../../core/error-codes.ts';
import { messageOf, StewardError } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';

/** Nomad allows an address 100 connections, and gains little from more than this many. */
export const MAX_CONNECTIONS = 8;
const MAX_REPLY_BYTES = 64 * 2 ** 20;
const CONNECT_TIMEOUT = 5 * SECOND;
const REPLY_TIMEOUT = 20 * SECOND;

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
  readonly #pool: Pool;
  readonly #prefix: string;

  constructor(endpoint: Endpoint) {
    const { origin, pathname } = new URL(endpoint.address);
    const { serverName, skipVerify } = endpoint.tls;
    this.endpoint = endpoint;
    this.#prefix = pathname.replace(/\/+$/, '');
    this.#pool = new Pool(origin, {
      connections: MAX_CONNECTIONS,
      headersTimeout: REPLY_TIMEOUT,
      bodyTimeout: REPLY_TIMEOUT,
      maxResponseSize: MAX_REPLY_BYTES,
      connect: {
        timeout: CONNECT_TIMEOUT,
        secureContext: secureContextOf(endpoint),
        rejectUnauthorized: !skipVerify,
        servername: serverName,
        checkServerIdentity: (host, certificate) => checkServerIdentity(serverName ?? host, certificate),
      },
    });
  }

  async exchange(
    request: { method: string; path: string; headers: Record<string, string>; body: string | undefined },
    signal: AbortSignal,
  ): Promise<{ status: number; text: string }> {
    const { statusCode, body } = await this.#pool.request({
      ...request,
      path: this.#prefix + request.path,
      signal,
    });
    return { status: statusCode, text: await body.text() };
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}

interface Diagnosis {
  readonly code: ErrorCode;
  readonly remedy: string;
  readonly retry?: Retry;
}

const REACH = 'Check the address, and that routes and security groups lead there from here.';

const DIAGNOSES: readonly (readonly [RegExp, Diagnosis])[] = [
  [
    /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH|CONNECT_TIMEOUT/,
    { code: 'unreachable', remedy: REACH, retry: 'now' },
  ],
  [
    // TLS 1.3 refuses a client after the handshake, and the hang-up may overtake the alert.
    /UND_ERR_SOCKET|ECONNRESET|EPIPE/,
    {
      code: 'unreachable',
      remedy: `If it requires a client certificate, set \`tls.cert\` and \`tls.key\`. ${REACH}`,
      retry: 'now-if-harmless',
    },
  ],
  [/EXCEEDED_MAX_SIZE/, { code: 'bad-reply', remedy: 'The limit for a reply is 64 MiB. Check the address.' }],
  [/ALTNAME/, { code: 'tls', remedy: 'Set `tls.serverName` to a name in its certificate.' }],
  [/ALERT/, { code: 'tls', remedy: 'Set `tls.cert` and `tls.key` to a client certificate that it trusts.' }],
  [/CERT|SIGNATURE/, { code: 'tls', remedy: 'Set `tls.ca` to the authority that signed its certificate.' }],
  [
    /ERR_SSL|EPROTO|HPE_/,
    { code: 'tls', remedy: 'Check whether the address should start with http or https.' },
  ],
  [/INVALID_ARG/, { code: 'invalid-header', remedy: 'Check `headers` for line breaks and reserved names.' }],
];

/** What it means that a call got no answer. */
export function diagnose(error: unknown): Diagnosis {
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  const known = DIAGNOSES.find(([pattern]) => pattern.test(code));
  return known?.[1] ?? { code: 'unreachable', remedy: REACH, retry: 'now-if-harmless' };
}
