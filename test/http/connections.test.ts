import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { completeFromEnvironment } from '../../lib/manifest/environment.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { tenancyOf } from '../../lib/tokens/issuers.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { reservePorts } from '../../sandbox/processes/ports.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { createCertificates } from '../support/certificates.ts';
import { startProxy } from '../support/proxy.ts';
import { cliIn, folderWith, startRun } from '../support/steward.ts';
import { startForwardProxy, startSocksProxy } from './forward-proxy.ts';

let certificates, nomad, consul, sockets, tlsPorts;
const socket = (name) => `unix://${join(sockets.path, name)}`;

beforeAll(async () => {
  certificates = await createCertificates({ intermediate: true });
  tlsPorts = await reservePorts();
  sockets = scratchFolder('sockets');
  const config = `
    addresses { http = "127.0.0.1 ${socket('http')}" }
    ports { https = ${tlsPorts.http} }
    cert_file = "${certificates.cert}"
    key_file = "${certificates.key}"`;
  [nomad, consul] = await Promise.all([startNomad({ tls: certificates }), startConsul({ config })]);
});
afterAll(async () => {
  await Promise.all([nomad.stop(), consul.stop(), certificates.stop()]);
  sockets.remove();
  tlsPorts.release();
});

/** Not loopback by name, so a proxy applies, and yet this machine's own when none does. */
const unexempt = (address) => address.replace('127.0.0.1', '0.0.0.0');

const nomadVariables = (more = {}) => ({
  NOMAD_ADDR: nomad.address,
  NOMAD_TOKEN: nomad.token,
  NOMAD_CACERT: certificates.ca,
  NOMAD_CLIENT_CERT: certificates.clientCert,
  NOMAD_CLIENT_KEY: certificates.clientKey,
  NOMAD_TLS_SERVER_NAME: certificates.serverName,
  ...more,
});
const consulVariables = (more = {}) => ({
  CONSUL_HTTP_ADDR: consul.address,
  CONSUL_HTTP_TOKEN: consul.token,
  ...more,
});

const POLICIES = {
  nomad: { p: { rules: 'node { policy = "read" }' } },
  consul: { p: { rules: 'acl = "read"' } },
};
const typeIn = (env) => (env.NOMAD_TOKEN ? 'nomad' : 'consul');

function plan(env, keys = {}) {
  const c = { type: typeIn(env), policies: POLICIES[typeIn(env)], ...keys };
  return cliIn({ 'steward.yaml': { name: 'wire', clusters: { c } } }, env)('plan');
}

const ownCli = async (env) =>
  promisify(execFile)(await findProgram(typeIn(env)), ['acl', 'policy', 'list'], {
    env: { ...cleanEnvironment(), ...env },
  });

const PLANNED = {
  status: 0,
  stdout: expect.stringContaining('policy p'),
};
const failed = (message) => ({ status: 1, stderr: expect.stringMatching(message) });

const caFolder = () => folderWith({ 'deep/ca.crt': readFileSync(certificates.ca, 'utf8') });

test.each([
  ['an intermediate CA without its root', () => nomadVariables()],
  ['a folder of CAs', () => nomadVariables({ NOMAD_CACERT: '', NOMAD_CAPATH: caFolder() })],
  ['a CA file, which outranks the folder', () => nomadVariables({ NOMAD_CAPATH: '/nowhere' })],
  ['a socket', () => consulVariables({ CONSUL_HTTP_ADDR: socket('http') })],
  [
    'an address without a scheme, and a server name with a port',
    () =>
      consulVariables({
        CONSUL_HTTP_ADDR: `127.0.0.1:${tlsPorts.http}`,
        CONSUL_HTTP_SSL: 'true',
        CONSUL_CAPATH: caFolder(),
        CONSUL_TLS_SERVER_NAME: `${certificates.serverName}:8501`,
      }),
  ],
])("connects as the product's own CLI does, with %s", async (_, variables) => {
  const env = variables();

  expect(await plan(env)).toMatchObject(PLANNED);
  await expect(ownCli(env)).resolves.toBeDefined();
});

test('another CA is still refused, and so is a folder without one', async () => {
  const other = await createCertificates({ intermediate: true });
  onTestFinished(other.stop);
  const empty = { NOMAD_CACERT: '', NOMAD_CAPATH: folderWith({ README: '' }) };

  expect(await plan(nomadVariables({ NOMAD_CACERT: other.ca }))).toMatchObject(failed(/Set `tls.ca`/));
  expect(await plan(nomadVariables(empty))).toMatchObject(failed(/holds no certificate.*NOMAD_CAPATH/));
});

test.each([{ CONSUL_NAMESPACE: 'default', CONSUL_PARTITION: 'default' }, { CONSUL_CAPATH: '/nowhere' }])(
  '%o is no obstacle to a community Consul without TLS',
  async (variables) => {
    expect(await plan(consulVariables(variables))).toMatchObject(PLANNED);
  },
);

test('a folder of CAs must exist only where TLS is used', async () => {
  const plain = await startNomad();
  onTestFinished(() => plain.stop());
  const missing = { NOMAD_CACERT: '', NOMAD_CAPATH: '/nowhere' };

  expect(await plan({ NOMAD_ADDR: plain.address, NOMAD_TOKEN: plain.token, ...missing })).toMatchObject(
    PLANNED,
  );
  expect(await plan(nomadVariables(missing))).toMatchObject(failed(/Cannot read \/nowhere/));
});

// Consul 1.7's own CLI lets the address win. Today's does not: see NewClient in its api/api.go.
test.each(['variable', 'manifest'])(
  'CONSUL_HTTP_SSL keeps the token off the http address of a %s',
  async (from) => {
    const plain = await startProxy(consul.address);
    onTestFinished(plain.stop);
    const env = consulVariables({ CONSUL_HTTP_ADDR: plain.address, CONSUL_HTTP_SSL: 'true' });

    expect(await plan(env, from === 'manifest' ? { address: plain.address } : {})).toMatchObject(
      failed(/GET https:.*CONSUL_HTTP_SSL means https/s),
    );
    expect(plain.calls).toEqual([]);
  },
);

test('at the end of a tunnel, the certificate must hold the declared host, or the Host header', async () => {
  const { ca, clientCert, clientKey } = certificates;
  const tls = { ca: { file: ca }, cert: { file: clientCert }, key: { file: clientKey } };
  async function leaderOf(host, headers = {}) {
    const c = { type: 'nomad', address: `https://${host}:4646`, tls, headers };
    const run = startRun({ name: 'wire', clusters: { c } });
    const client = await run.connect({ ...run.manifest.clusters[0]!, via: nomad.address }, null);
    return client.get('/v1/status/leader', z.string());
  }

  await expect(leaderOf(certificates.serverName)).resolves.toContain('127.0.0.1');
  await expect(leaderOf('other.test', { Host: certificates.serverName })).resolves.toContain('127.0.0.1');
  await expect(leaderOf('other.test')).rejects.toThrow(/Set `tls.serverName`/);
});

describe('a proxy', () => {
  const overTls = (more) => nomadVariables({ NOMAD_ADDR: unexempt(nomad.address), ...more });
  const inClear = (more) => consulVariables({ CONSUL_HTTP_ADDR: unexempt(consul.address), ...more });

  test.each([
    ['HTTPS_PROXY', overTls, /^CONNECT 0\.0\.0\.0:\d+$/],
    ['HTTP_PROXY', inClear, /^GET http:\/\/0\.0\.0\.0:\d+\/v1\//],
  ])("in %s is used as the product's own CLI uses it", async (variable, variables, call) => {
    const proxy = await startForwardProxy('ops:canary/1');
    const env = variables({ [variable]: `ops:canary%2F1@${proxy.host}` });

    await ownCli(env);
    expect(proxy.calls.splice(0)[0]).toMatch(call);
    expect(await plan(env)).toMatchObject(PLANNED);
    expect(proxy.calls.splice(0)[0]).toMatch(call);

    expect(await plan({ ...env, NO_PROXY: 'a.test,0.0.0.0/8' })).toMatchObject(PLANNED);
    expect(proxy.calls).toEqual([]);

    const refused = await plan({ ...env, [variable]: `http://ops:canary-2@${proxy.host}` });
    expect(refused).toMatchObject(failed(`407.*through the proxy ${proxy.host}`));
    expect(refused.stderr).not.toContain('canary');
  });

  test('may speak SOCKS', async () => {
    const proxy = await startSocksProxy();

    expect(await plan(overTls({ HTTPS_PROXY: `socks5://${proxy.host}` }))).toMatchObject(PLANNED);
    expect(proxy.ports[0]).toBe(Number(new URL(nomad.address).port));
  });

  test('does not weaken the check of a certificate', async () => {
    const proxy = await startForwardProxy();
    const env = overTls({ HTTPS_PROXY: proxy.host, NOMAD_TLS_SERVER_NAME: 'other.test' });

    expect(await plan(env)).toMatchObject(failed(/Set `tls.serverName`/));
  });
});

describe("Consul Enterprise's namespace and partition (modelled)", () => {
  const TENANCY = { CONSUL_NAMESPACE: 'team', CONSUL_PARTITION: 'east' };

  /** Notes where each call is aimed, and has the real server answer for its only namespace. */
  async function enterprise() {
    const proxy = await startProxy(consul.address);
    onTestFinished(proxy.stop);
    const places = new Set();
    proxy.onCall = async ({ method, path }) => {
      const { pathname, searchParams } = new URL(path, proxy.address);
      places.add(`${searchParams.get('partition')}/${searchParams.get('ns')}`);
      const reply = await fetch(consul.address + pathname, {
        method,
        headers: { 'X-Consul-Token': consul.token },
      });
      return { status: reply.status, body: await reply.text() };
    };
    return { address: proxy.address, places };
  }

  test('go with every call, and into an import', async () => {
    const { address, places } = await enterprise();
    const { stdout } = await cliIn({}, consulVariables({ CONSUL_HTTP_ADDR: address, ...TENANCY }))('import');

    expect([...places]).toEqual(['east/team']);
    expect(stdout).toMatch(/namespace: team\s+partition: east/);
  });

  test("are those of each token that names none, but not of Steward's credential", () => {
    const tokens = { plain: { policies: 'p' }, placed: { policies: 'p', namespace: 'own' } };
    const c = { type: 'consul', credential: { secret: 'c' }, credentialRotation: {}, tokens };
    const manifest = completeFromEnvironment(
      loadManifest({ name: 'wire', clusters: { c } }).manifest,
      TENANCY,
    );

    expect(declaredTokens(manifest).map(tenancyOf)).toEqual([
      { namespace: 'team', partition: 'east' },
      { namespace: 'own', partition: 'east' },
      { namespace: 'default', partition: 'default' },
    ]);
  });

  test('do not move a manifest that gives its own address, and a warning says so', async () => {
    const { address, places } = await enterprise();
    const { stderr } = await plan(consulVariables(TENANCY), { address, partition: 'west' });

    expect([...places]).toEqual(['west/null']);
    expect(stderr).toMatch(/CONSUL_NAMESPACE is ignored/);
  });
});
