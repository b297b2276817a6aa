import { BlockList, isIP } from 'node:net';
import { bareHost } from '../clients/http/route.ts';
import { StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';

/**
 * The rules are Go's, as both products' CLIs have them. undici's own reading of these variables differs: it sends
 * loopback through the proxy, knows no CIDR block, and uses HTTP_PROXY for https.
 */

const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 6 ? 'ipv6' : 'ipv4');

/** `block` is a CIDR block or one address. */
function isInBlock(host: string, block: string): boolean {
  const [network = '', bits] = block.split('/');
  const allBits = isIP(network) === 6 ? 128 : 32;
  const length = bits === undefined ? allBits : Number(/^\d+$/.exec(bits)?.[0]);
  if (!isIP(network) || Number.isNaN(length) || length > allBits) return false;
  const list = new BlockList();
  list.addSubnet(network, length, familyOf(network));
  return list.check(host, familyOf(host));
}

/** `example.com` covers that name and those under it. `.example.com` and `*.example.com` cover only those under it. */
function isInDomain(host: string, domain: string): boolean {
  const suffix = domain.replace(/^\*\./, '.');
  return suffix.startsWith('.') ? host.endsWith(suffix) : `.${host}`.endsWith(`.${suffix}`);
}

function isExempt(server: URL, noProxy: string): boolean {
  const host = bareHost(server.host);
  const port = server.port || (server.protocol === 'https:' ? '443' : '80');
  const covers = (entry: string): boolean => {
    const [, onlyPort = port] = isIP(entry) ? [] : (/:(\d+)$/.exec(entry) ?? []);
    if (onlyPort !== port) return false;
    return isIP(host) ? isInBlock(host, bareHost(entry)) : isInDomain(host, bareHost(entry));
  };
  const entries = noProxy.split(',').map((entry) => entry.trim().toLowerCase());
  return (
    host === 'localhost' ||
    entries.includes('*') ||
    [...NEVER_PROXIED, ...entries].filter(Boolean).some(covers)
  );
}

/** The URL of the proxy that the environment names for a server, if any. */
export function proxyInEnvironment(env: NodeJS.ProcessEnv, server: URL): Sensitive | undefined {
  const read = (variable: string): string => env[variable] || env[variable.toLowerCase()] || '';
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const given = read(variable);
  if (!given || isExempt(server, read('NO_PROXY'))) return undefined;
  // Go leaves a name to a SOCKS proxy to resolve, with or without the h.
  const url = given.includes('://') ? given.replace(/^socks5h:/i, 'socks5:') : `http://${given}`;
  if (/^(https?|socks5):/i.test(url) && URL.canParse(url)) return new Sensitive(url);
  throw new StewardError('invalid-variable', `${variable} is not the URL of an http, https or socks5 proxy`, {
    remedy: 'Write it as http://proxy.internal:3128, with any user and password percent-encoded.',
  });
}
