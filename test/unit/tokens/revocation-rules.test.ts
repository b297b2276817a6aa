import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { revocationRules } from '../../../lib/tokens/revocation-rules.ts';
import { mayPublish } from '../../../lib/tokens/rotation/pending-version.ts';
import { minted, T0 } from './facts.ts';

const old = minted('old', 'first', T0 - 8 * HOUR);
const current = minted('new', 'old', T0);

/** `new` replaced `old` at T0, and the grace is an hour. */
function reasonFor(token, after: number, secret = {}, others: any[] = []) {
  const lineage = {
    secret: { previous: 'old', pending: undefined, changedAt: T0, ...secret },
    current,
    tokens: [old, current, token, ...others],
    grace: HOUR,
    now: T0 + after,
  };
  return revocationRules(lineage)(token);
}

const twin = minted('new', 'old', T0, { accessor: 'twin' });
const next = minted('next', 'new', T0 + HOUR);
const loser = minted('loser', 'old', T0 + SECOND);
const tagged = { changedAt: T0 + 5 * HOUR };
const movedByHand = { previous: 'next', changedAt: T0 + 5 * HOUR };

test.each([
  ['the current token is kept for ever', current, 99 * HOUR, {}, undefined],
  ['a twin goes at once', twin, 0, {}, 'stray'],
  ['a predecessor has its whole grace', old, HOUR - 1, {}, undefined],
  ['and no more', old, HOUR, {}, 'replaced'],
  ['the grace counts from the publishing', old, HOUR + MINUTE - 1, { changedAt: T0 + MINUTE }, undefined],
  ['and never from before the minting', old, HOUR - 1, { changedAt: T0 - HOUR }, undefined],
  ['a tag adds ten minutes', old, HOUR + 10 * MINUTE - 1, tagged, undefined],
  ['and no more than that', old, HOUR + 10 * MINUTE, tagged, 'replaced'],
  ['a label that was moved by hand starts a grace', next, 6 * HOUR - 1, movedByHand, undefined],
  ['which ends too', next, 6 * HOUR, movedByHand, 'replaced'],
  ['a token that lost a race has the grace', loser, HOUR - 1, {}, undefined],
  ['and then goes as replaced', loser, HOUR, {}, 'replaced'],
  ['a pending token is kept', next, 9 * HOUR, { pending: 'next' }, undefined],
  ['an unpublished one is kept for 15 minutes', next, HOUR + 15 * MINUTE, {}, undefined],
  ['and is then a stray', next, HOUR + 15 * MINUTE + 1, {}, 'stray'],
  [
    'a successor is no predecessor, whatever its clock',
    minted('next', 'new', T0 - 1),
    HOUR,
    { pending: 'next' },
    undefined,
  ],
  ['nor is a stranger of the same age', minted('x', 'y', T0), HOUR, { pending: 'x' }, undefined],
  ['an older stranger is one', minted('x', 'y', T0 - 1), HOUR, { pending: 'x' }, 'replaced'],
])('%s', (_, token, after, secret, reason) => {
  expect(reasonFor(token, after, secret)).toBe(reason);
});

test.each([
  ['keeps the first within the grace of the second', 70 * MINUTE - 1, []],
  ['ends it once the second has been published for a whole grace', 70 * MINUTE, ['a']],
])('a rotation every half hour %s', (_, after, revoked) => {
  const [a, b, c, d] = [
    minted('a', undefined, T0 - 1),
    minted('b', 'a', T0),
    minted('c', 'b', T0 + 30 * MINUTE),
    minted('d', 'c', T0 + HOUR),
  ];
  const tokens = [a, b, c, d, minted('x', 'a', T0)];
  const secret = { previous: 'c', pending: undefined, changedAt: d.createdAt };
  const rules = revocationRules({ secret, current: d, tokens, grace: HOUR, now: T0 + after });

  expect(tokens.filter(rules).map(({ accessor }) => accessor)).toEqual(revoked);
});

test('an old token that was current a moment ago has a new grace', () => {
  const first = minted('first', undefined, T0 - 16 * HOUR);

  expect(reasonFor(first, 0)).toBe('replaced');
  expect(reasonFor(first, 0, { previous: 'first' })).toBeUndefined();
});

test.each([
  [9 * MINUTE + 30 * SECOND, true],
  [9 * MINUTE + 30 * SECOND + 1, false],
])('a token that is %i ms old may be published: %s', (age, may) => {
  expect(mayPublish(T0, T0 + age)).toBe(may);
});
