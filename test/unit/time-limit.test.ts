import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { withTimeLimit } from '../../lib/core/time-limit.ts';

test('a time limit outlives a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const limited = withTimeLimit(new AbortController().signal, 300);
  await setImmediate();
  runInNewContext('gc')();

  await vi.waitFor(() => expect(limited.aborted).toBe(true), { timeout: 10_000 });
});

test("a time limit ends early with the run's own reason", () => {
  const run = new AbortController();
  const limited = withTimeLimit(run.signal, 60_000);
  run.abort('interrupted');

  expect(limited.reason).toBe('interrupted');
});
