import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { whyRotate } from '../../../lib/tokens/sweep/rules.ts';
import { declare, minted, T0 } from './facts.ts';

/** The token was minted at T0, is due after 8 hours and expires after 24. */
function stateAfter(age: number, { spec = {}, live = {}, secret = {}, listed = [], ...rest }: any) {
  const current = minted('v', undefined, T0, live);
  const observed = { token: declare(spec), current, listed, secret: { changedAt: T0, ...secret }, ...rest };
  return whyRotate(observed, T0 + age)?.state;
}

const scheduled = { secret: { hasRotationFunction: true } };
const pending = { secret: { pending: 'p' } };
const tagged = { secret: { pending: 'p', changedAt: T0 + HOUR }, listed: [minted('p', 'v', T0)] };
const obstacle = (code: string) => ({ current: undefined, obstacle: { failure: { code } } });

test.each([
  ['before its time', 8 * HOUR - 1, {}, undefined],
  ['at its time', 8 * HOUR, {}, 'due'],
  ['at its time, with a schedule', 8 * HOUR, scheduled, undefined],
  [
    'at a time that only a sweep keeps',
    2 * HOUR,
    { ...scheduled, spec: { rotation: { every: '2h' } } },
    'due',
  ],
  ['at its time, in a rotation', 8 * HOUR, { secret: { pending: 'p', changedAt: T0 + 8 * HOUR } }, undefined],
  ['at the end of its window', 9 * HOUR, scheduled, undefined],
  ['after its window', 9 * HOUR + 1, scheduled, 'overdue'],
  ['with a window and a grace left', 22 * HOUR, {}, 'overdue'],
  ['with less', 22 * HOUR + 1, {}, 'expiring'],
  ['in its last moment', 24 * HOUR - 1, {}, 'expiring'],
  ['at its expiry', 24 * HOUR, {}, 'dead'],
  ['ten minutes into a rotation', 10 * MINUTE, pending, undefined],
  ['later', 10 * MINUTE + 1, pending, 'stuck'],
  ['later, whatever touched the secret', HOUR, tagged, 'stuck'],
  ['with other grants', 0, { spec: { policies: 'b' } }, 'outdated'],
  ['with another TTL', 0, { spec: { expirationTtl: '20h' } }, 'outdated'],
  ['with no expiry where one is declared', 0, { live: { expiresAt: undefined } }, 'outdated'],
  ['that had left the manifest', 0, { live: { graceEnds: T0 } }, 'outdated'],
  ['with another place', 0, { spec: { deliver: { ssmParameter: { name: 'p' } } } }, 'outdated'],
  ['that Steward never minted', 0, { current: undefined }, 'unrotated'],
  ['that the cluster refuses', 0, { current: undefined, isRefused: true }, 'dead'],
  ['with no secret', 0, obstacle('missing-secret'), 'missing'],
  ['whose secret cannot be read', 0, obstacle('AccessDeniedException'), undefined],
])('a token %s', (_, age, facts, state) => {
  expect(stateAfter(age, facts)).toBe(state);
});
