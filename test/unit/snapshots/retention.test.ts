import { describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { entriesOf, idAt, newestFirst, prefixOf, timeOf } from '../../../lib/snapshots/layout.ts';
import { freshnessOf, retentionOf, snapshotsIn, unmendedReset } from '../../../lib/snapshots/retention.ts';

const NOW = Date.parse('2026-03-01T12:00:00.000Z');
const SETTINGS = { every: HOUR, keep: 30 * DAY };
const FOLDER = { bucket: 'b', prefix: 'p/' };

type Saved = [daysAgo: number, index: number, reason?: string];
const version = (name: string, isCurrent = true) => ({ key: `p/${name}`, version: 'v', isCurrent, bytes: 1 });
const idOf = (daysAgo: number) => idAt(NOW - daysAgo * DAY);
const daysOf = ({ id }) => (NOW - Date.parse(timeOf(id))) / DAY;
const objectsOf = ([days, index, reason = 'scheduled']: Saved) =>
  ['snap', `${reason}.${index}.json`].map((ending) => version(`${idOf(days)}.${ending}`));
const entries = (saved: Saved[], ...others) =>
  entriesOf(FOLDER, [...saved.flatMap(objectsOf), ...others]).toSorted(newestFirst);

// oxfmt-ignore
const CASES: [string, Saved[], expired: number[], held: number[]][] = [
  ['what is past keep expires', [[0, 9], [30, 8], [31, 7], [40, 7]], [31, 40], []],
  ['B1: the only snapshot stays, however old', [[400, 9]], [], []],
  ['B1: nothing ages while saving fails', [[100, 9], [129, 8], [131, 7]], [131], []],
  ["a restore's own snapshot does not age the newest", [[0, 9, 'before-restore'], [100, 8]], [], []],
  ["a restore's own snapshot expires like any other", [[0, 9], [31, 8, 'before-restore']], [31], []],
  ['the last before a wipe outlives the empty ones', [[0, 30], [35, 20], [39, 10], [40, 900], [41, 899]], [35, 41], [40]],
  ['and does so once the index has passed it', [[0, 5000], [39, 10], [40, 900]], [], [40]],
  ['saves that overlap are no wipe', [[0, 999], [40 - 1 / 1024, 898], [40, 900]], [40 - 1 / 1024, 40], []],
  ['a wipe between two such saves is one', [[0, 999], [40 - 1 / 1024, 10], [40, 900]], [], [40]],
  ['a wipe that was restored holds nothing', [[0, 905], [39, 10, 'before-restore'], [40, 900]], [39, 40], []],
  ['a snapshot from the future expires nothing early', [[-100, 9], [29, 8]], [], []],
];

test.each(CASES)('%s', (_, saved, expired, held) => {
  const retention = retentionOf(entries(saved), SETTINGS, NOW);
  expect(retention.expired.map(daysOf)).toEqual(expired);
  expect(retention.held.map(({ before }) => daysOf(before))).toEqual(held);
});

// oxfmt-ignore
test.each<[string, Saved[], number | undefined]>([
  ['no wipe', [[0, 901], [1, 900]], undefined],
  ['a wipe', [[0, 20], [1, 10], [2, 900]], 2],
  ['a wipe, and then a restore', [[0, 905, 'after-restore'], [1, 10], [2, 900]], undefined],
  ['a wipe that an older snapshot mended', [[0, 500, 'after-restore'], [2, 900]], undefined],
  ['a restore, and then a wipe', [[0, 10], [2, 900, 'after-restore']], 2],
])('the last snapshot of a state that is still lost, after %s', (_, saved, days) => {
  const reset = unmendedReset(snapshotsIn(entries(saved)));
  expect(reset && daysOf(reset.before)).toBe(days);
});

test('B1: half of a snapshot is not listed, and expires', () => {
  const halves = [
    version(`${idOf(31)}.snap`),
    version(`${idOf(32)}.scheduled.1.json`),
    version(`${idOf(33)}.snap`, false),
    version(`${idOf(33)}.scheduled.1.json`),
  ];
  const all = entries([[0, 9]], ...halves);
  expect(snapshotsIn(all).map(daysOf)).toEqual([0]);
  expect(retentionOf(all, SETTINGS, NOW).expired.map(daysOf)).toEqual([31, 32, 33]);
  expect(retentionOf(entries([], ...halves), SETTINGS, NOW).expired).toEqual([]);
});

test('B1: a key that Steward would not write is no entry', () => {
  const id = idOf(99);
  const names = ['mine.snap', `${id}.snap.bak`, `old/${id}.snap`, `${id}.json`, '20269999-000000-000.snap'];
  expect(
    entriesOf(
      FOLDER,
      names.map((name) => version(name)),
    ),
  ).toEqual([]);
});

test.each([
  [57 * MINUTE, 'healthy'],
  [58 * MINUTE, 'due'],
  [135 * MINUTE, 'due'],
  [136 * MINUTE, 'overdue'],
])('an hourly snapshot of %i ms ago is %s', (age, freshness) => {
  const newest: any = { time: new Date(NOW - age).toISOString() };
  expect(freshnessOf(newest, SETTINGS, NOW)).toBe(freshness);
});

const clusterWith = (keys) =>
  loadManifest({ name: 'prod', clusters: { apps: { type: 'nomad', ...keys } } }).manifest.clusters[0]!;

test('the stored layout is format 1', () => {
  const site = { account: '123456789012', region: 'eu-west-1', stackBuckets: [] };
  const folderOf = (secret) => prefixOf(site, 'prod', clusterWith({ credential: { secret } }));
  expect(folderOf('prod/apps/credential')).toBe('steward/123456789012/eu-west-1/prod/apps.4d16af0c/');
  expect(folderOf('team/apps/credential')).not.toBe(folderOf('prod/apps/credential'));
  const atAddress = (address) =>
    prefixOf(site, 'prod', clusterWith({ address, credential: { parameter: '/nomad' } }));
  expect(atAddress('https://127.0.0.1:1')).toBe(atAddress(undefined));
  const objects = ['20260301-120000-007.snap', '20260301-120000-007.manual.12.json'].map((one) =>
    version(one),
  );
  expect(snapshotsIn(entriesOf(FOLDER, objects))).toMatchObject([
    { id: '20260301-120000-007', time: '2026-03-01T12:00:00.007Z', reason: 'manual', index: 12 },
  ]);
});

describe('the key `snapshots`', () => {
  test('saves hourly and keeps 30 days by default', () => {
    expect(clusterWith({ snapshots: {} }).snapshots).toEqual(SETTINGS);
  });

  test.each([
    [{ every: '1m' }, 'at least 5m'],
    [{ every: '2d', keep: '1d' }, 'at least `every`'],
    [{ bucket: 's3://acme/nomad' }, 'bare name'],
    [{ bucketOwner: '210987654321' }, 'needs `bucket`'],
  ])('refuses %j', (snapshots, message) => {
    expect(() => clusterWith({ snapshots })).toThrow(message);
  });
});
