import { describe, expect, test } from 'vitest';
import { SECOND } from '../../../lib/core/clock.ts';
import { StewardError } from '../../../lib/core/errors.ts';
import { asConstraint } from '../../../lib/volumes/host/ownership.ts';
import { inOrder } from '../../../lib/volumes/provisioner.ts';
import { isInDoubt, needsRecord, outranksRelease } from '../../../lib/volumes/requests/guard.ts';
import { historyOf, noteIn } from '../../../lib/volumes/requests/history.ts';

const FIRST = Date.UTC(2026, 2, 1);
const NOW = FIRST + 60 * SECOND;
const ID = '0b7f8a3e-5d1c-4c52-9a47-2f6e1d3c8b90';

const iso = (time: number) => new Date(time).toISOString();
const mark = { steward: 'prod', volume: 'tenant', id: 'acme', requestedAt: iso(FIRST) };
const volume: any = { name: 'tenant-acme', createdAt: FIRST + SECOND, constraints: [asConstraint(mark)] };
const named = (name: string): any => ({ name });

/** `notes` are the ends of their names, as KIND.TIME.NONCE. */
function history({ items = {}, notes = [] }: { items?: Record<string, number>; notes?: string[] }) {
  const stored = {
    items: new Map(Object.entries(items).map(([item, time]) => [item, iso(time)])),
    notes: notes.map((end) => noteIn(named(`nomad-steward.${ID}.${end}`))!),
  };
  return historyOf(volume, stored, NOW);
}

test.for<[string, number, boolean]>([
  ['a second before', -SECOND, true],
  ['in the same second as', 0, true],
  ['just after', 1, false],
])('V6: a release %s the last request, by %i ms, gives way: %s', ([, offset, expected]) => {
  expect(outranksRelease(history({ items: { requested: NOW } }), NOW + offset)).toBe(expected);
});

test('V6: a request is recorded only if it is later than the one that made the volume', () => {
  expect([-1, 0, 1].map((offset) => needsRecord(volume, FIRST + offset))).toEqual([false, false, true]);
});

test('V6: a volume whose mark has no time counts as requested when it was made', () => {
  const unmarked = { ...volume, constraints: [] };
  expect([0, 1].map((offset) => needsRecord(unmarked, volume.createdAt + offset))).toEqual([false, true]);
});

describe('a history', () => {
  test.for<[string, object, number]>([
    ['the mark alone', {}, FIRST],
    ['a later variable', { items: { requested: FIRST + 1 } }, FIRST + 1],
    ['the mark, over an earlier variable', { items: { requested: FIRST - 1 } }, FIRST],
    ['a later note', { items: { requested: NOW }, notes: [`requested.${NOW + 1}.a`] }, NOW + 1],
    [
      'the variable, over an earlier note',
      { items: { requested: NOW }, notes: [`requested.${NOW - 1}.a`] },
      NOW,
    ],
    ['no deletion', { items: { 'deleting-a': NOW + 1 }, notes: [`deleting.${NOW + 1}.b`] }, FIRST],
  ])('takes the last request from %s', ([, stored, expected]) => {
    expect(history(stored).requestedAt).toBe(expected);
  });

  const [deleting, spared] = [`deleting.${NOW + 1}`, `spared.${NOW + 1}`];
  test.for<[string, object, string[]]>([
    ['an item with time left', { items: { 'deleting-a': NOW + 1 } }, ['deleting-a']],
    ['an item whose time is up', { items: { 'deleting-a': NOW } }, []],
    ['a request from a fast clock', { items: { requested: NOW + 1 } }, []],
    ['a note with time left', { notes: [`${deleting}.a`] }, ['deleting-a']],
    ['a note whose time is up', { notes: [`deleting.${NOW}.a`] }, []],
    [
      'two notes, of which one was spared',
      { notes: [`${deleting}.a`, `${deleting}.b`, `${spared}.a`] },
      ['deleting-b'],
    ],
  ])('finds the deletions under way in %s', ([, stored, expected]) => {
    expect([...history(stored).deletions.keys()]).toEqual(expected);
  });

  test('is refused if an item is no time, since no release could be compared with it', () => {
    const stored = { items: new Map([['requested', 'last week']]), notes: [] };
    expect(() => historyOf(volume, stored, NOW)).toThrow(/no time/);
  });
});

test.for([
  `old-nomad-steward.${ID}.requested.1.a`,
  `nomad-steward.${ID}.requested.1.a.b`,
  `nomad-steward.${ID}.data.1.a`,
])('V3: a volume named %s is no note', (name) => expect(noteIn(named(name))).toBeUndefined());

test.for<[string, Error, boolean]>([
  ['an unknown error', new Error('Socket closed'), true],
  ['a lost reply', new StewardError('unreachable', 'No reply', { retry: 'now-if-harmless' }), true],
  ["the run's deadline", new StewardError('deadline', 'Out of time'), true],
  ['a claim', new StewardError('claimed', 'In use'), false],
])('V6: a delete that ends in %s', ([, error, mayYetHappen]) => {
  expect(isInDoubt(error)).toBe(mayYetHappen);
});

test("V6: a batch's releases come after its requests, and each in the order of sending", () => {
  const kinds = ['released', 'requested', 'released', 'requested'];
  const batch: any = kinds.map((kind, sentAt) => ({ trigger: { kind }, sentAt })).toReversed();
  expect(inOrder(batch).map(({ sentAt }) => sentAt)).toEqual([1, 3, 0, 2]);
});
