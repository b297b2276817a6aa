import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { StewardError } from '../../lib/core/errors.ts';

export const LOOPBACK = '127.0.0.1';

// Below the ports that Nomad gives to tasks and the kernel to outgoing connections.
const FIRST_PORT = 11_000;
const BLOCKS = 2000;
const BLOCK_SIZE = 4;

export interface Ports {
  readonly http: number;
  readonly rpc: number;
  readonly gossip: number;
  readonly release: () => void;
}

/**
 * Three free ports. We keep listening on the port before them, which tells every other sandbox that
 * the block is taken, even while its agent is starting or killed.
 */
export async function reservePorts(): Promise<Ports> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const first = FIRST_PORT + randomInt(BLOCKS) * BLOCK_SIZE;
    const claim = await occupy(first);
    if (!claim) continue;
    const ports = { http: first + 1, rpc: first + 2, gossip: first + 3 };
    const free = await Promise.all(Object.values(ports).map(isFree));
    if (free.every(Boolean)) return { ...ports, release: () => void claim.close() };
    claim.close();
  }
  throw new StewardError('no-free-port', `Found no free ports on ${LOOPBACK} from ${FIRST_PORT} up.`);
}

/** Listens on a port of the kernel's choice, and returns its HTTP address. */
export async function listenOnLoopback(server: Server): Promise<string> {
  await once(server.listen(0, LOOPBACK), 'listening');
  const address = server.address();
  if (typeof address !== 'object' || !address) throw new Error('The server has no port.');
  return `http://${LOOPBACK}:${address.port}`;
}

function occupy(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  return once(server.listen(port, LOOPBACK), 'listening').then(
    () => server,
    () => undefined,
  );
}

async function isFree(port: number): Promise<boolean> {
  const server = await occupy(port);
  if (server) await once(server.close(), 'close');
  return server !== undefined;
}
