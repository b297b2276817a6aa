import type { ErrorCode, Retry } from '../../core/error-codes.ts';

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
