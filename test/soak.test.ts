import { expect, test } from 'vitest';
import { MINUTE } from '../lib/core/clock.ts';
import { soak } from '../scripts/soak/soak.ts';

// It takes about a minute. The limits only end a hang.
test('a short soak under every fault does no harm', { timeout: 20 * MINUTE }, async () => {
  const { work, faults, harm } = await soak({ seed: 1, rotations: 60, timeLimit: 10 * MINUTE });

  expect(Object.entries(harm).filter(([, count]) => count !== 0)).toEqual([]);
  expect(work.rotations).toBeGreaterThanOrEqual(60);
  expect(Object.entries({ ...work, ...faults }).filter(([, count]) => count === 0)).toEqual([]);
});
