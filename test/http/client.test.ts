import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { path } from '../../lib/clients/http/request.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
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
async function meeting(fates: Verdict[], cluster = {}, options = {}) {
  const proxy = await startProxy(products.nomad.agent.address);
  onTestFinished(proxy.stop);
  proxy.onCall = (_, index) => fates[index];
  return { proxy, client: await connect({ address: proxy.address, ...cluster }, options) };
}

/** A client of a server that answers as no cluster would. */
async function served(answer, options = {}) {
  const server = createServer((_, response) => answer(response));
  onTestFinished(() => server.close().closeAllConnections());
  return connect({ address: await listenOnLoopback(server) }, options);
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
    ['a client agent that knows no server', answer(500, 'no servers'), 2, 2],
    ['a region whose servers are away', answer(500, 'No path to region'), 2, 2],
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

  test.each([
    'Raft leader not found in server lookup mapping',
    'No known Consul servers',
    'rpc error making call: Remote DC has no server currently reachable',
    'No path to datacenter',
  ])('Consul has done nothing when it says "%s", so even a create is repeated', async (text) => {
    const { proxy, client } = await meeting([answer(500, text), answer(200, {})], { type: 'consul' });
    await client.send({ method: 'PUT', path: '/v1/acl/policy', body: {} });

    expect(proxy.calls).toHaveLength(2);
  });

  test('time in the queue uses up no patience, before the first try or between tries', async () => {
    let now = 0;
    const clock = { now: () => now, sleep: () => Promise.resolve() };
    const { proxy, client } = await meeting([], {}, { clock });
    // Each call takes 100 ms of the clock, so the queue takes 50 s. One call is refused three times, 20 s in.
    let refusals = 3;
    proxy.onCall = (call) => {
      now += 100;
      return call.path.endsWith('=200') && refusals-- > 0 ? answer(500, 'No cluster leader') : undefined;
    };
    await Promise.all(Array.from({ length: 500 }, (_, n) => client.get(LEADER, z.string(), { n })));

    expect(proxy.calls).toHaveLength(503);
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

describe('S1: a refusal', () => {
  const LOGIN = Buffer.from('ops:canary-password').toString('base64');
  const cluster = { httpAuth: 'ops:canary-password', headers: { 'X-Gate': 'Bearer canary-bearer' } };

  test.each([
    ['a bearer token alone', 'bad token canary-bearer', 'bad token (sensitive)'],
    ['the Basic value alone', `bad login ${LOGIN}`, 'bad login (sensitive)'],
    ['the login, decoded', 'bad login ops:canary-password', 'bad login (sensitive)'],
    ['the password', 'canary-password is wrong', '(sensitive) is wrong'],
    ['the start of a token', 'bad token canary-be...', 'its reason is not shown'],
    ['nothing secret', 'Bearer or Basic needed', 'Bearer or Basic needed'],
  ])('of a gateway that echoes %s', async (_, body, shown) => {
    const { client } = await meeting([{ status: 401, body }], cluster);

    await expect(client.get(LEADER, z.string())).rejects.toThrow(`answered 401: ${shown}`);
  });

  test('keeps the words that merely have the letters of a short secret', async () => {
    const { client } = await meeting([{ status: 400, body: 'the method refuses "e" here' }]);
    const body = { key: new Sensitive('e') };

    await expect(client.send({ method: 'POST', path: LEADER, body })).rejects.toThrow(
      '400: the method refuses "(sensitive)" here',
    );
  });

  test('that only speaks of a private key is shown', async () => {
    const { client } = await meeting([{ status: 400, body: 'invalid private key' }]);
    const body = { key: new Sensitive('-----BEGIN PRIVATE KEY-----\nMIIE\n-----END PRIVATE KEY-----') };

    await expect(client.send({ method: 'POST', path: LEADER, body })).rejects.toThrow(
      '400: invalid private key',
    );
  });

  test.each([
    ['nomad', 'namespace "zq" { policy = "zq9" }'],
    ['nomad', '# a\nzq zq9'],
    ['consul', 'key "zq" { policy = "zq9" }'],
  ])('by %s, which quotes parts of the secret rules %s, is not shown', async (type, rules) => {
    const { address, token } = products[type].agent;
    const client = await connect({ type, address, credential: token });
    const write = (Rules) =>
      client
        .send({
          method: 'PUT',
          path: `/v1/acl/policy${type === 'nomad' ? '/p' : ''}`,
          body: { Name: 'p', Rules },
        })
        .catch((error) => error.message);

    expect(await write(rules)).toContain('zq9');
    expect(await write(new Sensitive(rules))).toMatch(/answered \d+: its reason is not shown[^z]*$/);
  });
});

describe('S3: a whole call', () => {
  const within = (client, timeLimit) => client.send({ method: 'POST', path: LEADER, timeLimit });
  function dribble(response) {
    const timer = setInterval(() => response.write(' '), 20);
    response.on('close', () => clearInterval(timer));
  }

  test.each([
    ['sends nothing', () => undefined],
    ['sends a byte now and then', dribble],
  ])('ends at its time limit when the server %s', async (_, answer) => {
    await expect(within(await served(answer), 200)).rejects.toMatchObject({
      code: 'unreachable',
      message: expect.stringContaining('got no whole answer within 0.2s'),
    });
  });

  test("ends at the run's deadline, and so do the calls that wait behind it", async () => {
    const client = await served(dribble, { timeLimit: 300 });
    const codes = Array.from({ length: 20 }, () => within(client, 60_000).catch(({ code }) => code));

    expect(new Set(await Promise.all(codes))).toEqual(new Set(['deadline']));
  });

  test('outlasts its time limit while a long reply keeps coming', async () => {
    const client = await served((response) => {
      response.write(Buffer.alloc(3e6, ' '));
      void setTimeout(2000).then(() => response.end());
    });

    await expect(within(client, 1500)).resolves.toBeUndefined();
  });
});

describe('a long list', () => {
  const evens = (client) => client.list(LEADER, z.number(), (n) => (n % 2 === 0 ? n : undefined));

  test('is read past the limit of other replies', async () => {
    const item = `${JSON.stringify('x'.repeat(2 ** 16))},`;
    const chunks = ['[', ...Array(1100).fill(item), '"last"]'];
    const client = await served((response) => Readable.from(chunks).pipe(response));

    expect(await client.list(LEADER, z.string(), (text) => (text === 'last' ? text : undefined))).toEqual([
      'last',
    ]);
  });

  test('that is cut off is read again, and nothing is kept twice', async () => {
    let calls = 0;
    const client = await served((response) =>
      calls++ === 0 ? response.write('[0,1,2,', () => response.destroy()) : response.end('[0,1,2,3,4]'),
    );

    expect([await evens(client), calls]).toEqual([[0, 2, 4], 2]);
  });

  test.each(['', '[0,2', '[0,2,', '{"a":0,"b":2}', '{}', '[0,"canary"]', '[0,2][4]', '<html>'])(
    'is never taken for a shorter one: %j',
    async (text) => {
      const error = await evens(await served((response) => response.end(text))).catch((thrown) => thrown);

      expect(error).toMatchObject({ code: 'bad-reply', message: expect.not.stringContaining('canary') });
    },
  );
});

test.each([
  ['reply', (client) => client.get(LEADER, z.string())],
  ['item of a list', (client) => client.list(LEADER, z.string(), String)],
])('an endless %s is cut off at the limit', async (_, read) => {
  const chunk = Buffer.alloc(2 ** 20, '[');
  const client = await served((response) =>
    new Readable({
      read() {
        this.push(chunk);
      },
    }).pipe(response),
  );

  await expect(read(client)).rejects.toThrow(/limit for a reply is 64 MiB/);
});

test('a name stays within its segment of a path', () => {
  expect(path`/v1/acl/policy/${'../token?x=1#y %'}`).toBe('/v1/acl/policy/..%2Ftoken%3Fx%3D1%23y%20%25');
  expect(() => path`/v1/acl/policy/${'..'}`).toThrow(/cannot be the name/);
});
