import type { ErrorCode, Retry } from '../../core/error-codes.ts';
import { messageOf } from '../../core/errors.ts';
import type { Route } from './route.ts';

interface Diagnosis {
  readonly code: ErrorCode;
  readonly remedy: string;
  readonly retry?: Retry;
}

const REACH = 'Check the address, and that routes and security groups lead there from here.';

/** By the error's code. The first that matches counts. */
const TLS_REMEDIES: readonly (readonly [RegExp, string])[] = [
  [/ALTNAME/, 'Set `tls.serverName` to a name in its certificate.'],
  [/ALERT_CERTIFICATE_EXPIRED/, 'Renew the client certificate in `tls.cert`.'],
  [/CERT_HAS_EXPIRED/, "Renew the server's certificate, or the authority that signed it."],
  [/CERT_NOT_YET_VALID/, "Check this host's clock, and that of the certificate's issuer."],
  [/ALERT/, 'Set `tls.cert` and `tls.key` to a client certificate that it trusts.'],
  [/CERT|SIGNATURE/, 'Set `tls.ca` to the authority that signed its certificate.'],
  [
    /ERR_SSL|EPROTO|HPE_/,
    'Check whether the address should start with http or https. CONSUL_HTTP_SSL means https.',
  ],
];

const NEVER_CONNECTED = /ECONNREFUSED|ENOENT|ENOTFOUND|EAI_AGAIN|UNREACH|CONNECT_TIMEOUT/;
const HUNG_UP = /UND_ERR_SOCKET|ECONNRESET|EPIPE/;
/** undici has no code of its own for a proxy's refusal. */
const PROXY_REFUSAL = /^Proxy (?:response|Authentication Required) \((\d+)\)/;

function diagnoseCode(error: unknown): Diagnosis {
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  const [, tlsRemedy] = TLS_REMEDIES.find(([pattern]) => pattern.test(code)) ?? [];
  if (tlsRemedy) return { code: 'tls', remedy: tlsRemedy };
  if (code.includes('INVALID_ARG'))
    return { code: 'invalid-header', remedy: 'Check `headers` for line breaks and reserved names.' };
  // TLS 1.3 refuses a client after the handshake, and the hang-up may overtake the alert.
  const remedy = HUNG_UP.test(code)
    ? `If it requires a client certificate, set \`tls.cert\` and \`tls.key\`. ${REACH}`
    : REACH;
  return { code: 'unreachable', remedy, retry: NEVER_CONNECTED.test(code) ? 'now' : 'now-if-harmless' };
}

/** What it means that a call got no answer. */
export function diagnose(error: unknown, { proxy, socketPath }: Route): Diagnosis {
  const diagnosis = diagnoseCode(error);
  if (socketPath && diagnosis.code === 'unreachable')
    return {
      ...diagnosis,
      remedy: 'Check that the agent listens on that socket, and that you may write to it.',
    };
  if (!proxy) return diagnosis;
  const remedy = `It went through the proxy ${new URL(proxy.reveal()).host}: check that, or add the cluster to NO_PROXY.`;
  const [, status] = PROXY_REFUSAL.exec(messageOf(error)) ?? [];
  if (status) return { code: 'unreachable', remedy, retry: Number(status) < 500 ? 'later' : 'now' };
  return diagnosis.code === 'unreachable' ? { ...diagnosis, remedy } : diagnosis;
}
