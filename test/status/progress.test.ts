import { afterEach, expect, test, vi } from 'vitest';
import { Waits } from '../../cli/views/waiting.ts';
import { cliIn } from '../support/steward.ts';

afterEach(() => void vi.useRealTimers());

function watch(output: 'terminal' | 'log') {
  vi.useFakeTimers();
  const lines: string[] = [];
  return { lines, waits: new Waits(output, (line) => lines.push(line)) };
}

test('a terminal shows the outermost wait each second, clears it, and shows no short one', () => {
  const { lines, waits } = watch('terminal');
  const endShort = waits.begin('a quick call');
  vi.advanceTimersByTime(750);
  endShort();

  const end = waits.begin('a volume');
  const endPoll = waits.begin('a poll');
  vi.advanceTimersByTime(2000);
  endPoll();
  end();
  vi.advanceTimersByTime(5000);
  expect(lines).toEqual(['Waiting 1s for a volume', 'Waiting 2s for a volume', '']);
});

test('a log gets a line after 5 seconds, and then two a minute', () => {
  const { lines, waits } = watch('log');
  waits.begin('a volume');
  vi.advanceTimersByTime(60_000);
  expect(lines).toEqual(['Waiting 5s for a volume', 'Waiting 35s for a volume']);
});

test('status says which cluster it waits for, and keeps that out of its JSON', async () => {
  const apps = { type: 'nomad', address: 'http://127.0.0.1:1', credential: { env: 'TOKEN' } };
  const steward = cliIn({ 'steward.yaml': { name: 'down', clusters: { apps } } }, { TOKEN: 'token' });

  const { status, stdout } = await steward('--json', 'status');
  expect([status, JSON.parse(stdout).failures]).toMatchObject([1, [{ code: 'unreachable' }]]);
  expect(steward.waits).toEqual([expect.stringMatching(/s for apps to answer at http:\/\/127.0.0.1:1\n/)]);
});
