import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A token for which the stand-in vouches, as that of this service account. */
export const serviceAccountToken = (name: string) =>
  `eyJhbGciOiJSUzI1NiJ9.e30.${Buffer.from(name).toString('base64url')}`;

async function answer(request: IncomingMessage): Promise<object> {
  if (request.method === 'GET') {
    const metadata = { name: request.url!.split('/').at(-1), namespace: 'default', uid: '1' };
    return { apiVersion: 'v1', kind: 'ServiceAccount', metadata };
  }
  const review: any = await json(request);
  const name = Buffer.from(review.spec.token.split('.')[2], 'base64url').toString();
  const user = { username: `system:serviceaccount:default:${name}`, uid: '1' };
  return { ...review, status: { authenticated: true, user } };
}

/** The two calls that Consul makes to Kubernetes for a login. Returns the address. */
export async function startKubernetes(): Promise<string> {
  const server = createServer((request, response) => {
    response.setHeader('content-type', 'application/json');
    void answer(request).then((body) => response.end(JSON.stringify(body)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as any).port}`;
}
