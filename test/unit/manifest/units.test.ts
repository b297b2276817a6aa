import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { formatDuration, parseDuration } from '../../../lib/values/durations.ts';
import { formatSize, parseSize } from '../../../lib/values/sizes.ts';

const seeded = { seed: 20261225, numRuns: 500 };

test.each([
  ['90s', 90 * SECOND],
  ['1h30m', 90 * MINUTE],
  ['1h 30m', 90 * MINUTE],
  ['1.5H', 90 * MINUTE],
  ['8h0m0s', 8 * HOUR],
  ['30d', 30 * DAY],
  ['1500ms', 1500],
  ['-1s', -SECOND],
  ['0', 0],
  ...['3600', '1M', '1w', '1,5h', 'h', '', '1h-30m', '8 hours', '1e3s', '300000d'].map((text) => [
    text,
    undefined,
  ]),
])('the duration %j is %j ms', (text, ms) => {
  expect(parseDuration(text as string)).toBe(ms);
});

test.each([
  ['10G', 10 ** 10],
  ['10GiB', 10 * 2 ** 30],
  ['50mb', 50 * 10 ** 6],
  ['12.0 GiB', 12 * 2 ** 30],
  ['1.1k', 1100],
  ['1,024 MiB', 2 ** 30],
  ['512', 512],
  ...['1,5G', '-1G', 'GiB', '', '10 gigs', '1iB', '9000PiB'].map((text) => [text, undefined]),
])('the size %j is %j bytes', (text, bytes) => {
  expect(parseSize(text as string)).toBe(bytes);
});

test('a duration is the sum of its terms, in any order', () => {
  const term = fc.tuple(
    fc.nat(999),
    fc.constantFrom(...Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 })),
  );
  fc.assert(
    fc.property(fc.array(term, { minLength: 1 }), (terms) => {
      const text = terms.map(([count, [unit]]) => `${count}${unit}`).join('');
      expect(parseDuration(text)).toBe(terms.reduce((sum, [count, [, ms]]) => sum + count * ms, 0));
    }),
    seeded,
  );
});

test('what is formatted parses back to the same number', () => {
  fc.assert(
    fc.property(
      fc.integer({ min: -999 * DAY, max: 999 * DAY }),
      (ms) => parseDuration(formatDuration(ms)) === ms,
    ),
    seeded,
  );
  const bytes = fc
    .tuple(fc.nat(4000), fc.constantFrom(1000, 1024), fc.nat(4))
    .map(([count, base, power]) => count * base ** power);
  fc.assert(
    fc.property(fc.oneof(bytes, fc.maxSafeNat()), (size) => parseSize(formatSize(size)) === size),
    seeded,
  );
});

test('any text gives a whole number or nothing', () => {
  const text = fc.string({ unit: fc.constantFrom(...'0123456789.,+- edhmsnuµkKMGiIbB'.split('')) });
  const isSound = (value) => value === undefined || Number.isSafeInteger(value);
  fc.assert(
    fc.property(text, (written) => isSound(parseDuration(written)) && isSound(parseSize(written))),
    { ...seeded, numRuns: 5000 },
  );
});
