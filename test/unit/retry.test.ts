import { expect, test } from 'vitest';
import { StewardError } from '../../lib/core/errors.ts';
import { poll, retryConflicts } from '../../lib/core/retry.ts';

/** A clock that only sleeping moves. */
function timing(signal = new AbortController().signal) {
  let now = 0;
  return { signal, clock: { now: () => now, sleep: async (ms: number) => void (now += ms) } };
}

/** Gives or throws each of `answers` in turn, and then the last for ever. */
function answering(...answers) {
  const look = async () => {
    const answer = answers[Math.min(look.calls++, answers.length - 1)];
    if (answer instanceof Error) throw answer;
    return answer;
  };
  look.calls = 0;
  return look;
}

test('poll gives the first thing that it finds', async () => {
  const look = answering(undefined, false, 'found', 'later');

  expect([await poll(timing(), 1000, look), look.calls]).toEqual(['found', 3]);
});

test('poll looks once more when its time is over, and then gives nothing', async () => {
  const time = timing();

  expect(await poll(time, 5000, answering(undefined))).toBeUndefined();
  expect(time.clock.now()).toBeGreaterThanOrEqual(5000);
  expect(time.clock.now()).toBeLessThan(7000);
});

test("poll stops at the run's deadline, and at an error", async () => {
  const look = answering(undefined);

  expect([await poll(timing(AbortSignal.abort()), 5000, look), look.calls]).toEqual([undefined, 1]);
  await expect(poll(timing(), 5000, answering(new Error('broken'), 'found'))).rejects.toThrow('broken');
});

test('retryConflicts repeats a conflict and no other error, and throws the last conflict', async () => {
  const [conflict, last] = ['first', 'last'].map((message) => new StewardError('conflict', message));
  const denied = new StewardError('denied', 'denied', { retry: 'now' });

  expect(await retryConflicts(timing(), answering(conflict, conflict, 0))).toBe(0);
  await expect(retryConflicts(timing(), answering(denied, 'written'))).rejects.toBe(denied);
  await expect(retryConflicts(timing(), answering(conflict, last))).rejects.toBe(last);
});
