import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { listenOnLoopback, LOOPBACK } from '../../sandbox/processes/ports.ts';

/** Joins a client to a port on loopback, whatever host it asked for. */
function tunnel(client, port, greeting) {
  const server = connect(Number(port), LOOPBACK, () => {
    client.write(greeting);
    client.pipe(server).pipe(client);
  });
  server.on('error', () => client.destroy());
  client.on('error', () => server.destroy());
}

/** What HTTP_PROXY and HTTPS_PROXY name. It notes each call's first line, and may demand a login. */
export async function startForwardProxy(login?: string) {
  const calls: string[] = [];
  function admits({ method, url, headers }) {
    calls.push(`${method} ${url}`);
    return !login || headers['proxy-authorization'] === `Basic ${btoa(login)}`;
  }
  const server = createServer((call, response) => {
    if (!admits(call)) return void response.writeHead(407).end();
    const { port, pathname, search } = new URL(call.url!);
    const onward = {
      host: LOOPBACK,
      port,
      path: pathname + search,
      method: call.method,
      headers: call.headers,
    };
    call.pipe(request(onward, (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers))));
  }).on('connect', (call, client) => {
    if (admits(call)) tunnel(client, call.url!.split(':')[1], 'HTTP/1.1 200 OK\r\n\r\n');
    else client.on('error', () => undefined).end('HTTP/1.1 407 Who are you\r\n\r\n');
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { host: new URL(await listenOnLoopback(server)).host, calls };
}

/** A SOCKS 5 proxy with no login, as `ssh -D` makes. It notes the ports that it is asked for. */
export async function startSocksProxy() {
  const ports: number[] = [];
  async function serve(client) {
    await once(client, 'data');
    client.write(Buffer.from([5, 0]));
    const [wanted] = await once(client, 'data');
    ports.push(wanted.readUInt16BE(wanted.length - 2));
    tunnel(client, ports.at(-1), Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  }
  const server = createTcpServer((client) => void serve(client));
  onTestFinished(() => void server.close());
  return { host: new URL(await listenOnLoopback(server)).host, ports };
}
