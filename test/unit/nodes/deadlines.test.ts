import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { drainDeadline, isLate, isPurgeOverdue, lifecycleHookOf } from '../../../lib/nodes/deadlines.ts';

const NOTICE = Date.UTC(2026, 2, 1);

const clusterWith = (deadline: number): any => ({ type: 'nomad', nodes: { drain: { deadline } } });
const manifestWith = (...deadlines: number[]): any => ({
  name: 'prod',
  clusters: deadlines.map(clusterWith),
});
const departure = (kind: string): any => ({ kind, time: NOTICE });

test.for<[string, number, number]>([
  ['termination', 10 * MINUTE, 10 * MINUTE],
  ['spot-interruption', 10 * MINUTE, 80 * SECOND],
  ['spot-interruption', 80 * SECOND - 1, 80 * SECOND - 1],
])('the drain for a %s, with a deadline of %i ms, ends after %i', ([kind, declared, expected]) => {
  expect(drainDeadline(clusterWith(declared), departure(kind))).toBe(NOTICE + expected);
});

test.for<[string, number]>([
  ['termination', 15 * MINUTE],
  ['spot-interruption', 2 * MINUTE],
])('N1: a %s is late after %i ms, by the longest deadline of any cluster', ([kind, wait]) => {
  const isLateAfter = (ms: number) => isLate(manifestWith(MINUTE, 10 * MINUTE), departure(kind), NOTICE + ms);
  expect([wait - 1, wait].map(isLateAfter)).toEqual([false, true]);
});

test('a purge is left to the schedule after 15 minutes', () => {
  const waits = [15 * MINUTE - 1, 15 * MINUTE];
  expect(waits.map((ms) => isPurgeOverdue(NOTICE, NOTICE + ms))).toEqual([false, true]);
});

test.for<[number, number, boolean]>([
  [10 * MINUTE, 17 * 60, false],
  [10 * MINUTE + 1, 17 * 60 + 1, false],
  [2 * HOUR - 7 * MINUTE, 7200, false],
  [2 * HOUR - 7 * MINUTE + 1, 7200, true],
])('N1: for a deadline of %i ms the hook waits %i s, with heartbeats: %s', (row) => {
  const [deadline, timeoutSeconds, needsHeartbeats] = row;
  expect(lifecycleHookOf(manifestWith(deadline))).toMatchObject({ timeoutSeconds, needsHeartbeats });
});
