import { isIP } from 'node:net';
import type { Sensitive } from '../../core/sensitive.ts';

const SOCKET = /^unix:\/\//i;

export const isSocket = (address: string): boolean => SOCKET.test(address);
export const withTls = (address: string): string => address.replace(/^http:/i, 'https:');

/** What a person's shell and flags add to an address. A deployed function has none of it. */
export interface Detours {
  /** Where to connect in place of the address, such as a tunnel's near end. */
  readonly via?: string | undefined;
  /** Use TLS even where the address starts with http. */
  readonly forceTls?: boolean | undefined;
  /** The URL of the proxy for a server, if it has one. It may hold a password. */
  readonly proxyFor?: ((server: URL) => Sensitive | undefined) | undefined;
}

/** How calls reach a cluster. */
export interface Route {
  /** What an error shows. */
  readonly location: string;
  readonly origin: string;
  readonly pathPrefix: string;
  readonly socketPath: string | undefined;
  readonly proxy: Sensitive | undefined;
  /** The `Host` header. Like the server's name, it is the declared one at the end of a tunnel too. */
  readonly host: string;
  /** The name or IP address that the server's certificate must hold. */
  readonly serverName: string;
}

export const usesTls = ({ origin }: Route): boolean => origin.startsWith('https:');

const urlOf = (address: string): URL => new URL(isSocket(address) ? 'http://localhost' : address);
const withoutLastSlash = (text: string): string => text.replace(/\/+$/, '');

/** Consul's CLI takes a server name with a port, and a URL puts an IPv6 address in brackets. */
export const bareHost = (host: string): string =>
  isIP(host) ? host : host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');

export function routeTo(address: string, serverName: string | undefined, detours: Detours): Route {
  const { via, forceTls, proxyFor } = detours;
  const target = forceTls ? withTls(via ?? address) : (via ?? address);
  const socketPath = isSocket(target) ? target.replace(SOCKET, '') : undefined;
  const server = urlOf(target);
  const declared = urlOf(address);
  const pathPrefix = withoutLastSlash(server.pathname) || withoutLastSlash(declared.pathname);
  return {
    location: socketPath ? target + pathPrefix : withoutLastSlash(new URL(pathPrefix || '/', server).href),
    origin: server.origin,
    pathPrefix,
    socketPath,
    proxy: proxyFor?.(server),
    host: declared.host,
    serverName: bareHost(serverName ?? declared.host),
  };
}
