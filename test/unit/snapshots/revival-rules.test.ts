import { expect, test } from 'vitest';
import { fateOf, tokensBefore } from '../../../lib/snapshots/restore/revival-rules.ts';
import { versionDigest } from '../../../lib/tokens/marker.ts';

const facts = {
  token: { version: versionDigest('old') },
  isWanted: true,
  wasGone: false,
  current: 'new',
  successors: [],
};
const replacing = (version: string) => ({ successors: [{ replaces: versionDigest(version) }] });

test.each([
  ['was replaced before the restore', {}, 'replaced'],
  ['was replaced by one that the restore lost and renewed', replacing('lost'), 'replaced'],
  ['is still current', { current: 'old' }, 'keep'],
  ['is still current, and had been deleted', { current: 'old', wasGone: true }, 'replaced'],
  ['was replaced only after the restore', replacing('old'), 'keep'],
  ['has left the manifest, and is still in its secret', { isWanted: false, current: 'old' }, 'undeclared'],
  ['has left the manifest, with its secret', { isWanted: false, current: undefined }, 'undeclared'],
  ['is wanted, and has lost its secret', { current: undefined }, 'unknown'],
])('B2: a token in a snapshot that %s', (_, differences, fate) => {
  expect(fateOf({ ...facts, ...differences })).toBe(fate);
});

const token = (accessor: string, createdAt: number, retiredAt?: number) => ({
  accessor,
  createdAt,
  retiredAt,
});

test('B2: after an unfinished restore, a token counts as alive only if it was so then, and is so now', () => {
  const unfinished = {
    began: 10,
    tokens: { alive: ['calm', 'leaked', 'retired since'], retired: ['retired then'] },
  };
  const present = [
    token('calm', 1),
    token('revived', 1),
    token('retired then', 1),
    token('retired since', 1, 12),
    token('young', 11),
  ];
  expect(tokensBefore(present, unfinished)).toEqual({
    alive: ['calm', 'young'],
    retired: ['retired since', 'retired then'],
  });
  expect(tokensBefore(present, { began: 10 })).toBeUndefined();
  expect(tokensBefore(present, undefined)?.alive).toContain('revived');
});
