import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate, type SecureContext } from 'node:tls';
import { Pool, ProxyAgent, type buildConnector, type Dispatcher } from 'undici';
import { SECOND } from '../../core/clock.ts';
import type { Route } from './route.ts';

/** Nomad allows an address 100 connections, and gains little from more than this many. */
export const MAX_CONNECTIONS = 8;
const CONNECT_TIMEOUT = 5 * SECOND;

interface Trust {
  readonly secureContext: SecureContext | undefined;
  readonly rejectUnauthorized: boolean;
  /** Is shown each certificate that an authority vouches for, in the handshake that a call makes anyway. */
  readonly onCertificate: (certificate: PeerCertificate) => void;
}

/** TLS has no way to ask for a server by its IP address. */
export const sniOf = ({ serverName }: Route): string | undefined =>
  isIP(serverName) ? undefined : serverName;

/** A pool of connections to the server: direct, over its socket, or through a proxy. */
export function openDispatcher(route: Route, { onCertificate, ...trust }: Trust): Dispatcher {
  const { origin, socketPath, proxy, serverName } = route;
  // undici's timeouts count only silence. Each call has a deadline for the whole of it instead.
  const pool = { connections: MAX_CONNECTIONS, headersTimeout: 0, bodyTimeout: 0 };
  const connect: buildConnector.BuildOptions = {
    ...trust,
    timeout: CONNECT_TIMEOUT,
    servername: sniOf(route),
    checkServerIdentity(_host, certificate) {
      onCertificate(certificate);
      return checkServerIdentity(serverName, certificate);
    },
  };
  if (!proxy) return new Pool(origin, { ...pool, connect, socketPath });
  return new ProxyAgent({
    ...pool,
    uri: proxy.reveal(),
    requestTls: connect,
    // As Go does, since many proxies allow CONNECT only for https.
    proxyTunnel: false,
  });
}
