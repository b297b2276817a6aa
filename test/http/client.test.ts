import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { path } from '../../lib/clients/http/request.ts';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';
import { startProxy, type Verdict } from '../support/proxy.ts';
import { hastyClock, startRun } from '../support/steward.ts';
import { useProducts } from '../tokens/products.ts';

const products = useProducts();
const LEADER = '/v1/status/leader';

function connect(cluster, options = {}) {
  const c = { type: 'nomad', credential: products.nomad.agent.token, ...cluster };
  const run = startRun({ name: 'http', clusters: { c } }, { clock: hastyClock(), ...options });
  return run.connect(run.manifest.clusters[0]!);
}

/** A client of real Nomad, whose first calls meet these fates. */
async function meeting(fates: Verdict[], cluster = {}) {
  const proxy = await startProxy(products.nomad.agent.address);
  onTestFinished(proxy.stop);
  proxy.onCall = (_, index) => fates[index];
  return { proxy, client: await connect({ address: proxy.address, ...cluster }) };
}

test('200 calls at once share at most 8 connections', async () => {
  const { proxy, client } = await meeting([]);
  await Promise.all(Array.from({ length: 200 }, () => client.get(LEADER, z.string())));

  expect(proxy.calls).toHaveLength(200);
  expect(proxy.connections).toEqual({ open: 8, peak: 8 });
});

test('the token, extra headers, basic auth and the region go with each call', async () => {
  const { proxy, client } = await meeting([], {
    region: 'global',
    httpAuth: 'ops:pä:ss',
    headers: { 'X-Key': 'k' },
  });
  await client.get('/v1/acl/tokens', z.array(z.unknown()));

  expect(proxy.calls[0]).toMatchObject({
    path: '/v1/acl/tokens?region=global',
    headers: {
      'x-nomad-token': products.nomad.agent.token,
      'x-key': 'k',
      authorization: 'Basic b3BzOnDDpDpzcw==',
    },
  });
});

describe('retries', () => {
  const answer = (status, body) => ({ status, body });

  test.each([
    ['a 429', answer(429, 'Your IP is issuing too many concurrent connections'), 2, 2],
    ['no leader', answer(500, 'rpc error: No cluster leader'), 2, 2],
    ['a leader that died mid-call', answer(500, 'rpc error: EOF'), 2, 1],
    ["a gateway's 502", answer(502, 'Bad Gateway'), 2, 1],
    ['a lost reply', 'lose' as const, 2, 1],
    ['a 500 that will not change', answer(500, 'volume validation failed'), 1, 1],
    ['a 403', answer(403, 'Permission denied'), 1, 1],
  ])('after %s, a call is repeated only if that can help and is safe', async (_, fate, reads, creates) => {
    const reading = await meeting([fate]);
    await reading.client.get(LEADER, z.string()).catch(() => undefined);
    const creating = await meeting([fate]);
    await creating.client
      .send({ method: 'POST', path: '/v1/acl/token', body: { Type: 'management' } })
      .catch(() => undefined);

    expect([reading.proxy.calls.length, creating.proxy.calls.length]).toEqual([reads, creates]);
  });

  test('end, with an error that names the cluster, the call and the remedy', async () => {
    const client = await connect({ address: 'http://127.0.0.1:1' });

    await expect(client.get(LEADER, z.string())).rejects.toThrow(
      /^c: GET http:\/\/127.0.0.1:1\/v1\/status\/leader got no answer: .*ECONNREFUSED.*Check the address/,
    );
  });
});

test('no token follows a redirect', async () => {
  const elsewhere = await meeting([]);
  const { client } = await meeting([
    { status: 307, headers: { location: elsewhere.proxy.address + LEADER }, body: '' },
  ]);

  await expect(client.get(LEADER, z.string())).rejects.toThrow(/answered 307.*follows no redirect/);
  expect(elsewhere.proxy.calls).toEqual([]);
});

test('S1: a reply that cannot be read is not quoted', async () => {
  const { client } = await meeting([{ status: 200, body: '{"SecretID": canary}' }]);
  const error = await client.get(LEADER, z.string()).catch((thrown) => thrown);

  expect(error).toMatchObject({ code: 'bad-reply' });
  expect(`${error.stack} ${error.cause}`).not.toContain('canary');
});

test('an endless reply is cut off at the limit', async () => {
  const chunk = Buffer.alloc(2 ** 20, '[');
  const server = createServer((_, response) =>
    new Readable({
      read() {
        this.push(chunk);
      },
    }).pipe(response),
  );
  onTestFinished(() => server.close().closeAllConnections());
  const client = await connect({ address: await listenOnLoopback(server) });

  await expect(client.get(LEADER, z.string())).rejects.toThrow(/limit for a reply is 64 MiB/);
});

test('a name stays within its segment of a path', () => {
  expect(path`/v1/acl/policy/${'../token?x=1#y %'}`).toBe('/v1/acl/policy/..%2Ftoken%3Fx%3D1%23y%20%25');
  expect(() => path`/v1/acl/policy/${'..'}`).toThrow(/cannot be the name/);
});
