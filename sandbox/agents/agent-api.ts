import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { StewardError } from '../../lib/core/errors.ts';

/**
 * A raw call, for set-up and assertions, to a whole path such as `/v1/acl/tokens`. It gives the parsed
 * reply, and throws unless that is a 2xx. The token defaults to the management token; `''` sends none.
 */
export type AgentApi = (method: string, path: string, body?: unknown, token?: string) => Promise<unknown>;

/** Few connections stay open, since they count towards an agent's limit for one address. */
export const keptAlive = new http.Agent({ keepAlive: true, maxFreeSockets: 4, timeout: 1000 });

/** Shares nothing with Steward's own clients, so that tests can check those against it. */
export function agentApi(address: string, settings: https.RequestOptions = {}): AgentApi {
  const [{ request }, agent] = address.startsWith('https:') ? [https, false] : [http, keptAlive];
  return async (method, path, body, token) => {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      'content-length': Buffer.byteLength(payload),
      ...(token ? { authorization: `Bearer ${token}` } : {}),
    };
    const options = {
      agent,
      allowPartialTrustChain: true,
      ...settings,
      method,
      headers,
      signal: AbortSignal.timeout(60_000),
    };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      request(address + path, options, resolve)
        .on('error', reject)
        .end(payload);
    });
    const reply = await text(response);
    const status = response.statusCode ?? 0;
    if (status >= 300)
      throw new StewardError('agent-refused', `${method} ${path}: ${status} ${reply.trim()}`);
    if (!reply) return undefined;
    return response.headers['content-type']?.includes('json') ? JSON.parse(reply) : reply;
  };
}
