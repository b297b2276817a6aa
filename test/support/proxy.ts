import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  type ServerResponse,
} from 'node:http';
import { keptAlive } from '../../sandbox/agents/agent-api.ts';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';

export interface ProxiedCall {
  readonly method: string;
  /** With its query. */
  readonly path: string;
  /** The `x-amz-target` header, such as `secretsmanager.GetSecretValue`. */
  readonly target: string | undefined;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/**
 * `drop` closes the connection without forwarding, `lose` forwards and then closes without the reply,
 * `stall` sends the reply's headers and never its body, and an object is the answer, in place of the server's. A body that is not a string is sent as JSON.
 */
export type Verdict =
  | 'pass'
  | 'drop'
  | 'lose'
  | 'stall'
  | { status: number; body?: unknown; headers?: OutgoingHttpHeaders };

export interface Proxy {
  readonly address: string;
  readonly calls: ProxiedCall[];
  readonly connections: { open: number; peak: number };
  onCall:
    | ((call: ProxiedCall, index: number) => Verdict | undefined | Promise<Verdict | undefined>)
    | undefined;
  /** Forgets the calls, the peak and `onCall`. */
  readonly reset: () => void;
  readonly stop: () => Promise<void>;
  /** After `stop`, listens at the same address again. */
  readonly resume: () => Promise<void>;
}

/** By events, since `stream/consumers` and `pipeline` take longer than all the rest of a call. */
const bodyOf = (message: IncomingMessage) =>
  new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    message.on('data', (chunk) => chunks.push(chunk));
    message.on('end', () => resolve(Buffer.concat(chunks))).on('error', reject);
  });

/** Stands before a plain HTTP server, to count its calls and make chosen ones fail. A function picks a server for each call. */
export async function startProxy(target: string | (() => string)): Promise<Proxy> {
  async function relay(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url: path = '/', headers } = incoming;
    const body = await bodyOf(incoming);
    const call = {
      method,
      path,
      target: headers['x-amz-target']?.toString(),
      headers,
      body: body.toString(),
    };
    const index = proxy.calls.push(call) - 1;
    const verdict = (await proxy.onCall?.(call, index)) ?? 'pass';

    if (verdict === 'drop') {
      response.destroy();
    } else if (typeof verdict === 'object') {
      response.writeHead(verdict.status, verdict.headers);
      response.end(typeof verdict.body === 'string' ? verdict.body : JSON.stringify(verdict.body));
    } else {
      const reply = await new Promise<IncomingMessage>((resolve, reject) => {
        request(
          typeof target === 'string' ? target : target(),
          { method, path, headers, agent: keptAlive },
          resolve,
        )
          .on('error', reject)
          .end(body);
      });
      const answer = await bodyOf(reply);
      if (verdict === 'lose') response.destroy();
      else if (verdict === 'stall') response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      else response.writeHead(reply.statusCode ?? 502, reply.headers).end(answer);
    }
  }

  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    relay(incoming, response).catch(() => response.destroy());
  });
  const connections = { open: 0, peak: 0 };
  server.on('connection', (socket) => {
    connections.peak = Math.max(connections.peak, ++connections.open);
    socket.on('close', () => connections.open--);
  });

  const proxy: Proxy = {
    address: await listenOnLoopback(server),
    calls: [],
    connections,
    onCall: undefined,
    reset() {
      proxy.calls.length = 0;
      proxy.onCall = undefined;
      connections.peak = connections.open;
    },
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
    async resume() {
      const { port, hostname } = new URL(proxy.address);
      await once(server.listen(Number(port), hostname), 'listening');
    },
  };
  return proxy;
}
