import { readFileSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import * as tls from 'node:tls';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';
import type { Certificates } from './certificates.ts';
import { startProxy, type Proxy } from './proxy.ts';

const portOf = (address: string) => ({ host: '127.0.0.1', port: Number(new URL(address).port) });

/** Puts a proxy before a server that requires TLS. Clients meet that server's certificate at `address`. */
export async function startTlsProxy(target: string, certificates: Certificates) {
  const [ca, cert, key, clientCert, clientKey] = ['ca', 'cert', 'key', 'clientCert', 'clientKey'].map((one) =>
    readFileSync(certificates[one]),
  );
  const sockets = new Set<Socket>();
  const relayTo = (open: () => Socket) => (near: Socket) => {
    const far = open();
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', () => socket.destroy()).on('close', () => [near, far].map((one) => one.destroy()));
    }
    near.pipe(far).pipe(near);
  };

  const asClient = { ca, cert: clientCert, key: clientKey, servername: certificates.serverName };
  const back: Server = createServer(relayTo(() => tls.connect({ ...portOf(target), ...asClient })));
  const proxy: Proxy = await startProxy(await listenOnLoopback(back));
  const front = tls.createServer(
    { cert, key },
    relayTo(() => connect(portOf(proxy.address))),
  );
  return {
    address: (await listenOnLoopback(front)).replace('http:', 'https:'),
    proxy,
    async stop() {
      for (const server of [front, back]) server.close();
      for (const socket of sockets) socket.destroy();
      await proxy.stop();
    },
  };
}
