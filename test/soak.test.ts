import { expect, test } from 'vitest';
import { MINUTE } from '../lib/clock.ts';
import { soak } from '../scripts/soak/soak.ts';

test('a short soak under every fault does no harm', { timeout: 5 * MINUTE }, async () => {
  const { work, faults, harm } = await soak({ seed: 1, rotations: 150, timeLimit: 3 * MINUTE });

  expect(harm).toEqual({
    refusedCalls: 0,
    leakedTokens: 0,
    foreignTouched: 0,
    duplicateVolumes: 0,
    missingVolumes: 0,
  });
  expect(work.rotations).toBeGreaterThanOrEqual(150);
  expect(Object.entries({ ...work, ...faults }).filter(([, count]) => count === 0)).toEqual([]);
});
