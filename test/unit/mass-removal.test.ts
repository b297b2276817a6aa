import { expect, test } from 'vitest';
import { refuseMassRemoval } from '../../lib/reconcile/mass-removal.ts';

test.each([
  [5, 0, true, false],
  [6, 0, true, true],
  [6, 5, true, true],
  [6, 6, true, false],
  [99, 0, false, false],
])('removing %i and keeping %i, unattended: %s, is refused: %s', (removed, kept, isUnattended, isRefused) => {
  expect(refuseMassRemoval({ isUnattended }, 'apps', { removed, kept }) !== undefined).toBe(isRefused);
});
