import { expect, test } from 'vitest';
import { HOUR } from '../../../lib/core/clock.ts';
import { decideEnding } from '../../../lib/tokens/sweep/ending.ts';
import { whyLeave } from '../../../lib/tokens/sweep/orphans.ts';
import { minted, T0 } from './facts.ts';

const now = T0 + 10 * HOUR;
const waits = (text: string, more = {}) => ({ waiting: expect.stringContaining(text), ...more });
const stuck = (text: string, more = {}) => waits(text, { isStuck: true, ...more });

test.each([
  ['no place ever held it', {}, {}, {}],
  ['it is the credential', { inUse: 'old' }, {}, stuck('credential')],
  ['a place cannot be read', { unread: { message: 'Denied.' } }, {}, stuck('Denied.')],
  ['a place holds it', { holder: 'p' }, {}, stuck('reached p')],
  ['a place holds it again', { holder: 'p' }, { graceEnds: T0 }, stuck('p', { timing: { grace: HOUR } })],
  ['it is about to expire in a place', { holder: 'p' }, { expiresAt: now + 1 }, stuck('reached p')],
  ['it has expired in a place', { holder: 'p' }, { expiresAt: now }, {}],
  [
    'a place changed within the grace',
    { heldUntil: now - HOUR + 1 },
    {},
    waits('grace', { timing: { graceEnds: now + 1 } }),
  ],
  ['a place changed a grace ago', { heldUntil: now - HOUR }, {}, {}],
  ['its noted grace is running', { heldUntil: now }, { graceEnds: now + 1 }, waits('grace')],
  ['its noted grace is over, in a busy place', { heldUntil: now }, { graceEnds: now }, {}],
])('R4: an outgoing token, where %s', (_, facts: any, live, ending) => {
  const token = minted('old', undefined, T0, live);

  expect(decideEnding({ token, grace: HOUR, heldUntil: -Infinity, now, ...facts })).toEqual(ending);
});

const root = { grants: ['global management'], expiresAt: undefined };

test.each([
  ['ends by default', {}, {}, 'It ends.'],
  ['stays under prune: false', { prune: false }, {}, 'prune: false'],
  ['stays while its secret is read', { isRead: true, prune: true }, {}, 'still reads'],
  ['stays if it may be of another account', { isHere: false }, {}, 'AWS account'],
  ['stays if it may be a shared credential', {}, root, 'credential'],
  ['ends then with prune', { prune: true }, root, 'It ends.'],
  ['ends if its marker shows that it is no credential', {}, { ...root, grace: HOUR }, 'It ends.'],
])('R1: a token that has left the manifest %s', (_, facts, live, reason) => {
  const orphan = { token: minted('old', undefined, T0, live), prune: undefined, isHere: true, isRead: false };

  expect(whyLeave({ ...orphan, ...facts }) ?? 'It ends.').toContain(reason);
});
