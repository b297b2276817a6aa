import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { certificatesInUse } from '../../lib/clients/http/certificates.ts';
import { DAY } from '../../lib/core/clock.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { checkExpiry } from '../../lib/reconcile/expiry.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { createCertificates } from '../support/certificates.ts';
import { cliIn } from '../support/steward.ts';

const read = (file: string) => readFileSync(file, 'utf8');

let nomad, ours, unrelated;
beforeAll(async () => {
  [ours, unrelated] = await Promise.all([
    createCertificates({ intermediate: true, days: { ca: 20, server: 10, client: 60 } }),
    createCertificates({ days: { ca: 1 } }),
  ]);
  nomad = await startNomad({ tls: ours });
});
afterAll(async () => {
  await nomad.stop();
  await Promise.all([ours.stop(), unrelated.stop()]);
});

async function deployment(keys: object) {
  const aws = await startAws();
  onTestFinished(aws.stop);
  aws.secrets.createSecret({ Name: 'credential', SecretString: nomad.token });
  aws.secrets.createSecret({ Name: 'key', SecretString: read(ours.clientKey) });
  const tls = {
    ca: read(unrelated.ca) + read(ours.ca),
    cert: read(ours.clientCert),
    key: { secret: 'key' },
    serverName: ours.serverName,
  };
  const apps = { type: 'nomad', address: nomad.address, credential: { secret: 'credential' }, tls, ...keys };
  const manifest = { name: 'prod', clusters: { apps } };
  return { aws, manifest, steward: cliIn({ 'steward.yaml': manifest }, aws.env) };
}

const WARNINGS = [
  expect.stringMatching(
    /apps: server certificate CN=server.global.nomad: It expires in 10 days, at .*Renew it/,
  ),
  expect.stringMatching(/apps: CA certificate CN=sandbox-ca: It expires in 20 days/),
];

test.each([
  [31 * DAY, 'healthy', true, false],
  [30 * DAY, 'due', true, true],
  [14 * DAY + 1, 'due', true, true],
  [14 * DAY, 'expiring', false, true],
  [0, 'expired', false, true],
])('with %i ms left it is %s', (left, state, healthy, warns) => {
  const check = checkExpiry(left, 0, 'Renew it.');
  expect([check.state, check.healthy, 'reason' in check]).toEqual([state, healthy, warns]);
});

test.each(['status', 'plan'])(
  '%s warns once of each, and not of an authority that signed nothing',
  async (command) => {
    const { steward } = await deployment({ policies: { reader: { rules: 'node { policy = "read" }' } } });
    const { status, stderr } = await steward(command);
    expect([status, stderr.trim().split('\n')]).toEqual([0, WARNINGS]);
  },
);

test.each(['sweep-tokens', 'sync-acl'])(
  '%s warns, and counts those within 14 days for the alarm',
  async (name) => {
    const { aws, manifest } = await deployment({
      policies: { reader: { rules: 'node { policy = "read" }' } },
    });
    const deployed = deployFunction(aws, manifest, name);

    const reply: any = await deployed.invoke({});
    expect(reply.warnings).toEqual(WARNINGS);
    expect(reply.certificates.map(({ state }) => state)).toEqual(['expiring', 'healthy', 'due']);
    const counts = deployed.logs.filter((line) => line.includes('CertificatesNearExpiry'));
    expect(counts.map((line) => JSON.parse(line))).toMatchObject([
      { service: 'steward-prod', CertificatesNearExpiry: 1 },
    ]);
  },
);

test('before any handshake, the authority that expires last stands for a bundle', () => {
  const ca = new Sensitive(read(unrelated.ca) + read(ours.ca));
  expect(certificatesInUse({ ca }, [])).toEqual([
    {
      role: 'CA',
      subject: 'CN=sandbox-ca',
      expiresAt: Date.parse(new X509Certificate(read(ours.ca)).validTo),
    },
  ]);
});

test("with no authority given, every link of the server's chain counts", () => {
  const chain = [ours.cert, ours.ca].map((file) => new X509Certificate(read(file)));
  expect(certificatesInUse({}, [chain])).toMatchObject([
    { role: 'server', subject: 'CN=server.global.nomad' },
    { role: 'server', subject: 'CN=sandbox-ca' },
  ]);
});
