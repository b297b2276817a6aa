import { expect, test } from 'vitest';
import { MINUTE } from '../lib/core/clock.ts';
import { soak } from '../scripts/soak/soak.ts';

// It takes about a minute. The limits only end a hang: faults come by the clock, so a busy machine is far slower.
test('a short soak under every fault does no harm', { timeout: 17 * MINUTE }, async () => {
  const { work, faults, harm } = await soak({ seed: 1, rotations: 150, timeLimit: 15 * MINUTE });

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
