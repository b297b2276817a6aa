import { expect, test } from 'vitest';
import { writeIssuedMarker } from '../../../lib/logins/issued-marker.ts';
import { isChosen, loginOf } from '../../../lib/logins/live/login.ts';
import { mentions } from '../../../lib/logins/live/misses.ts';
import { namingRemedy, usersIn } from '../../../lib/logins/live/users.ts';

const methodOf = (format: string, claimMappings = {}) => ({
  pieces: format.split(/<\w+>/),
  variables: format.match(/(?<=<)\w+/g) ?? [],
  claimMappings,
});

test.each([
  ['okta-<user>', 'okta-jo-ann', ['jo-ann']],
  ['<user>', 'ann', ['ann']],
  ['<user> (<team>)', 'ann (joann)', ['ann']],
  ['<team>-<user>', 'ann-bob', ['bob']],
  ['<team>-<user>', 'web-jo-ann', ['jo-ann', 'ann']],
  ['github-<repository>-<run>', 'github-ann-1', []],
  ['<who>', 'ann', ['ann']],
  ['okta-<user>', 'okta-', []],
])('as %s, %s is for %j', (format, name, users) => {
  expect(usersIn(methodOf(format, { sub: 'who' }), name)).toEqual(users);
});

test('the format to set uses a claim that is mapped already, if there is one', () => {
  expect(namingRemedy(methodOf('', { team: 'team', email: 'who' }))).toMatch(/-\$\{value\.who\}`\.$/);
  expect(namingRemedy(methodOf('', { team: 'team' }))).toMatch(/value\.user.*map a claim to `user`/);
});

test.each([
  ['ann', "Ann's laptop", true],
  ['ann', 'ann@example.com', true],
  ['ann', 'joann', false],
  ['*', 'bootstrap', false],
])('--user %s is in %s: %s', (user, text, expected) => {
  expect(mentions({ user: [user], method: [], role: [] }, text)).toBe(expected);
});

test.each([
  ['ann', true],
  ['123456789012/admin/ann', true],
  ['123456789012/Admin/*', true],
  ['999999999999/admin/ann', false],
  ['admin/ann', false],
  ['*admin*', false],
])('--user %s chooses a token that was issued to 123456789012/admin/ann: %s', (user, expected) => {
  const identity = '123456789012/admin/ann';
  const marker = writeIssuedMarker({
    manifest: 'prod',
    tag: undefined,
    access: 'ops',
    identity,
    requestId: '0',
    reason: '',
  });
  const login = loginOf({ type: 'nomad' } as any, [], { marker, expiresAt: 1, held: {} } as any)!;
  expect(isChosen({ user: [user], method: [], role: [] }, login)).toBe(expected);
});
