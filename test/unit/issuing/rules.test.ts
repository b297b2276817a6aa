import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { diffManifests } from '../../../lib/diff/manifests.ts';
import { admit } from '../../../lib/issuing/admission.ts';
import { checkProof } from '../../../lib/issuing/proof.ts';
import { readIssuedMarker, writeIssuedMarker } from '../../../lib/logins/issued-marker.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { issuedTag } from '../../../lib/tokens/issued.ts';
import { manifestInMarker } from '../../../lib/tokens/marker.ts';
import { planIssued } from '../../../lib/tokens/sweep/issued.ts';

const ACCOUNT = '123456789012';
const role = (name) => `arn:aws:iam::${ACCOUNT}:role/${name}`;
const ONCALL = { awsRoles: [role('Ops')], policies: ['read'] };
const rules = (policy) => ({ rules: `namespace "default" { policy = "${policy}" }` });

function manifestOf(entry: object = {}, keys: object = {}) {
  const policies = { read: rules('read'), write: rules('write') };
  const apps = { type: 'nomad', policies, access: { oncall: { ...ONCALL, ...entry } }, ...keys };
  return loadManifest({ name: 'prod', clusters: { apps, edge: { type: 'nomad' } } }).manifest;
}

test.each([
  [{ awsRoles: [] }, /is empty/],
  [{ awsRoles: [role('*')] }, /List each role/],
  [{ awsRoles: [role('team/*')] }, /List each role/],
  [{ awsRoles: [role('Ops*')] }, /List each role/],
  [{ awsRoles: [role('AWSReservedSSO_*')] }, /List each role/],
  [{ awsRoles: ['arn:aws:iam::*:role/Ops'] }, /a role's ARN/],
  [{ awsRoles: [`arn:aws:iam::${ACCOUNT}:user/ann`] }, /a role's ARN/],
  [{ maxTtl: '25h' }, /from 1m to 24h/],
  [{ maxTtl: '0s' }, /from 1m to 24h/],
  [{ policies: [] }, /grants nothing/],
])('an entry with %j is refused on loading', (entry, message) => {
  expect(() => manifestOf(entry)).toThrow(message);
});

describe('P1: admission', () => {
  const request = { cluster: 'apps', access: 'oncall', reason: '', requestId: '00000000', isRepeat: false };
  const ask = (entry, keys = {}, name = 'Ops') =>
    admit(
      manifestOf(entry),
      { ...request, ...keys },
      `arn:aws:sts::${ACCOUNT}:assumed-role/${name}/ann`,
      ACCOUNT,
    );

  test("ignores a role's path, which STS does not report", () => {
    const awsRoles = [role('aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_On_Call_*')];
    expect(ask({ awsRoles }, {}, 'AWSReservedSSO_On_Call_0f').identity).toBe(
      `${ACCOUNT}/AWSReservedSSO_On_Call_0f/ann`,
    );
  });

  test('gives an hour unless asked, and never more than maxTtl or less than a minute', () => {
    expect([ask({ maxTtl: '8h' }).ttl, ask({ maxTtl: '5m' }).ttl]).toEqual([HOUR, 5 * MINUTE]);
    expect([60, 3600].map((ttlSeconds) => ask({}, { ttlSeconds }).ttl)).toEqual([MINUTE, HOUR]);
    for (const ttlSeconds of [59, 3601])
      expect(() => ask({}, { ttlSeconds })).toThrow(/gives tokens for 1m to 1h/);
  });
});

describe('P1: a proof', () => {
  const now = Date.parse('2026-01-31T12:00:00Z');
  const authorization = (signed) =>
    `AWS4-HMAC-SHA256 Credential=ASIA1/20260131/us-east-1/sts/aws4_request, SignedHeaders=${signed}, Signature=${'0'.repeat(64)}`;
  const valid = { authorization: authorization('host;x-steward-request'), date: '20260131T120000Z' };
  const check = (keys) => () => checkProof({ ...valid, ...keys }, { region: 'us-east-1', now });

  test('holds for a minute either way', () => {
    for (const time of ['115900', '120100']) expect(check({ date: `20260131T${time}Z` })).not.toThrow();
    for (const time of ['115859', '120101', '996000'])
      expect(check({ date: `20260131T${time}Z` })).toThrow(/a minute/);
  });

  test.each([
    authorization('host;x-steward-request-2'),
    `${authorization('host')}, SignedHeaders=x-steward-request`,
    `${valid.authorization}, SignedHeaders=host`,
    authorization('host, SignedHeaders=x-steward-request'),
    valid.authorization.replace('/sts/', '/iam/'),
  ])('is refused if STS could read it otherwise: %s', (header) => {
    expect(check({ authorization: header })).toThrow(/The proof of identity/);
  });
});

test('a marker fits, reads back and holds no other, whatever the reason', () => {
  const fields = (length) => ({
    manifest: 'm'.repeat(length / 2),
    tag: 't'.repeat(12),
    access: 'a'.repeat(length / 2),
    identity: `${ACCOUNT}/${'r'.repeat(length)}/${'s'.repeat(length)}`,
    requestId: '0123abcd',
  });
  const forged = `steward/1 prod arn ${'a'.repeat(12)} ${'b'.repeat(12)} ${'c'.repeat(12)}`;
  const piece = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom(forged, '"', '] [', '%22', '\n', 'x'.repeat(300)),
  );
  fc.assert(
    fc.property(fc.constantFrom(2, 64), fc.array(piece), (length, pieces) => {
      const marker = writeIssuedMarker({ ...fields(length), reason: pieces.join('') });
      expect(Buffer.byteLength(marker)).toBeLessThanOrEqual(256);
      expect(marker).toMatch(/^[^"]+"[^"[\]\p{C}]*"$/u);
      expect(readIssuedMarker(marker)).toMatchObject(fields(length));
      expect(manifestInMarker(marker)).toBeUndefined();
    }),
    { seed: 20261229, numRuns: 200 },
  );
  const reason = 'see "https://example.com/1" [100%22]';
  expect(readIssuedMarker(writeIssuedMarker({ ...fields(2), reason }))?.reason).toBe(reason);
});

describe('the sweep', () => {
  const here = `aws:us-east-1:${ACCOUNT}`;
  function changes(manifest, marked = {}, now = 10 * MINUTE) {
    const marker = writeIssuedMarker({
      manifest: 'prod',
      tag: issuedTag(here, { name: 'apps' }),
      access: 'oncall',
      identity: `${ACCOUNT}/Ops/ann`,
      requestId: '0',
      reason: '',
      ...marked,
    });
    const token = {
      accessor: 'a',
      marker,
      grants: ['local client', 'policy read'],
      createdAt: 0,
      expiresAt: HOUR,
      tenancy: {},
    };
    const inventory = { cluster: manifest.clusters[0], here, unmarked: [token] };
    return planIssued(manifest, {}, inventory, now).map(({ change }) => change);
  }
  const gone = manifestOf({}, { access: {} });

  test.each([
    ['undeclared', gone, {}],
    ['undeclared', manifestOf(), { tag: issuedTag(here, { name: 'renamed' }) }],
    ['role-removed', manifestOf({ awsRoles: [role('Admin')] }), {}],
    ['grant-removed', manifestOf({ policies: ['write'] }), {}],
    ['past-max-ttl', manifestOf({ maxTtl: '10m' }), {}],
  ])('ends a token as %s', (before, manifest, marked) => {
    expect(changes(manifest, marked)).toMatchObject([{ fields: [{ before: 'a' }, { before }] }]);
  });

  test.each([
    ['that is as declared', manifestOf(), {}],
    ['whose entry has only gained', manifestOf({ policies: ['read', 'write'], maxTtl: '11m' }), {}],
    ['of another manifest', gone, { manifest: 'staging' }],
    [
      "of another account's deployment",
      gone,
      { tag: issuedTag('aws:us-east-1:210987654321', { name: 'apps' }) },
    ],
    ['that another region issued', gone, { tag: issuedTag(here, { name: 'edge' }) }],
  ])('keeps a token %s', (_, manifest, marked) => {
    expect(changes(manifest, marked)).toEqual([]);
  });

  test('passes over an expired token, and under `prune: false` leaves a live one as a fault', () => {
    expect(changes(gone, {}, HOUR)).toEqual([]);
    expect(changes(manifestOf({}, { access: {}, prune: false }))).toMatchObject([{ grantsAccess: true }]);
  });
});

describe('X2: diff', () => {
  const widened = (base, manifest) =>
    diffManifests(base, manifest, false).changes.flatMap(({ kind, fields }) =>
      fields.flatMap(({ field, widens, gains = [] }) => (widens ? `${kind} ${field}: ${gains.join()}` : [])),
    );

  test.each([
    [{ awsRoles: [role('Ops'), role('Dev')] }, /^access awsRoles: whoever can assume \S+role\/Dev may/],
    [{ maxTtl: '2h' }, /^access maxTtl: its tokens last longer/],
    [{ policies: ['write'] }, /^access policies: token from oncall gains .*submit-job/],
    [{ policies: [], type: 'management' }, /^access type: token from oncall gains/],
    [{ global: true }, /^access global/],
  ])('marks an entry that gets %j, and not the way back', (entry, mark) => {
    expect(widened(manifestOf(), manifestOf(entry))).toEqual([expect.stringMatching(mark)]);
    const back = widened(manifestOf(entry), manifestOf());
    expect(back).toEqual([]);
  });

  test('names an entry among those who gain by a policy', () => {
    const wider = manifestOf({}, { policies: { read: rules('write'), write: rules('write') } });
    expect(widened(manifestOf(), wider)).toEqual([
      expect.stringMatching(/^policy rules: access oncall gains/),
    ]);
  });
});
