import { expect, test } from 'vitest';
import { Sensitive } from '../../../lib/core/sensitive.ts';
import { declaredTokens } from '../../../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { hasSettingsOf, markerFor, readMarker, withTiming } from '../../../lib/tokens/marker.ts';
import {
  encodeStoredToken,
  parseStoredToken,
  PLACEHOLDER,
  tokenIn,
} from '../../../lib/values/stored-token.ts';

// Clusters and secrets hold what these literals show, so none of them may ever change.
const ARN = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:prod/apps/ci-AbCdEf';

test.each([
  ['nomad', '38e452b56a63 de5f2cbf4c10 52e9c05c6e65'],
  ['consul', '38e452b56a63 de5f2cbf4c10 4dbe24a4085d'],
])('a marker of format 1 is read whole, on %s', (type, digests) => {
  const apps = { type, address: 'https://cluster.internal', tokens: { ci: { policies: 'deploy' } } };
  const [token] = declaredTokens(loadManifest({ name: 'prod', clusters: { apps } }).manifest);
  const marker = `steward/1 prod ${ARN} ${digests}`;
  const [version, replaces, settings] = digests.split(' ');

  expect(hasSettingsOf(token!, readMarker({ marker } as any)!)).toBe(true);
  expect(markerFor('prod', token!, { arn: ARN, current: 'first' }, 'second')).toBe(
    `${marker.slice(0, -7)}g0002s0`,
  );
  expect(readMarker({ marker } as any)).toMatchObject({
    manifest: 'prod',
    secret: { name: 'prod/apps/ci' },
    version,
    replaces,
    settings,
  });
  expect(readMarker({ marker: `copy of ${marker}` } as any)).toBeUndefined();
});

test('the end of a grace is noted in a marker, at no cost in length, and a note beside it stays', () => {
  const marker = `keep: steward/1 prod.1a2b ${ARN} 38e452b56a63 de5f2cbf4c10 52e9cg0002s0 (see ticket)`;
  const read = (text: string) => readMarker({ marker: text, wasEdited: true, createdAt: 5000 } as any)!;
  const noted = withTiming(marker, read(marker), { graceEnds: 40_500 });

  expect(read(marker)).toMatchObject({ manifest: 'prod', tag: '1a2b', grace: 3_600_000 });
  expect(noted).toBe(marker.replace('g0002s0', 'u000010'));
  expect(read(noted)).toMatchObject({ settings: '52e9c', graceEnds: 41_000 });
});

test('a value of format 1 opens whole', () => {
  const value =
    '{"format":1,"secret_id":"s","accessor_id":"a","address":"https://cluster.internal","expiration_time":null,' +
    '"create_time":"2026-12-25T00:00:00.000Z","replaces":"first","region":"eu","namespace":"n","partition":"p"}';

  expect(encodeStoredToken(parseStoredToken(new Sensitive(value))!).reveal()).toBe(value);
});

test('the placeholder is what it always was, and is no token', () => {
  expect(PLACEHOLDER).toBe('{"format":1,"secret_id":"not-rotated-yet"}');
  expect(tokenIn(new Sensitive(PLACEHOLDER))).toBeUndefined();
});
