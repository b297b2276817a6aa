import { DAY, HOUR, MINUTE, SECOND } from '../clock.ts';

const TIME_UNITS = new Map(
  Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1, us: 1e-3, µs: 1e-3, μs: 1e-3, ns: 1e-6 }),
);
const TIME_TERM = /(\d+(?:\.\d*)?|\.\d+) ?([a-zµμ]+) ?/gy;
/** Go counts a duration in a signed 64-bit number of nanoseconds. */
const LONGEST = 2 ** 63 / 1e6;

/** Milliseconds in a Go duration, which may also count days. */
export function parseDuration(text: string): number | undefined {
  const written = text.trim();
  // A capital M reads as months to many people.
  if (/M(?!s)/.test(written) && !/MS/.test(written)) return undefined;
  const unsigned = written.toLowerCase().replace(/^[+-]/, '');
  if (unsigned === '0') return 0;
  const terms = [...unsigned.matchAll(TIME_TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== unsigned) return undefined;
  const total = terms.reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (TIME_UNITS.get(unit) ?? NaN),
    0,
  );
  if (!(total < LONGEST)) return undefined;
  return Math.round(written.startsWith('-') ? -total : total) || 0;
}

/** The shortest text that Go reads as this many milliseconds: `1h30m`. */
export function formatDuration(ms: number): string {
  const rest = Math.abs(ms);
  const terms = [
    [Math.floor(rest / HOUR), 'h'],
    [Math.floor((rest % HOUR) / MINUTE), 'm'],
    [(rest % MINUTE) / SECOND, 's'],
  ] as const;
  const text = terms.map(([count, unit]) => (count ? `${count}${unit}` : '')).join('');
  return (ms < 0 ? '-' : '') + (text || '0s');
}

const SIZE_PREFIXES = 'kmgtp';
// A comma separates thousands only: Nomad would read the decimal comma of `1,5G` as 15G.
const SIZE = /^(\d{1,3}(?:,\d{3})+|\d*)(?:\.(\d*))?\s*(?:([kmgtp])(i?))?b?$/;

/** Bytes in a size as Nomad spells them: `10G` is 10^10, `10GiB` is 10 × 2^30. */
export function parseSize(text: string): number | undefined {
  const [, whole = '', fraction = '', prefix, binary] = SIZE.exec(text.trim().toLowerCase()) ?? [];
  const digits = whole.replaceAll(',', '') + fraction;
  if (digits === '' || digits.length > 30) return undefined;
  const unit = (binary ? 1024n : 1000n) ** BigInt(prefix ? SIZE_PREFIXES.indexOf(prefix) + 1 : 0);
  const bytes = Number((BigInt(digits) * unit) / 10n ** BigInt(fraction.length));
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

/** Bytes in the largest unit that holds them exactly. */
export function formatSize(bytes: number): string {
  for (let power = SIZE_PREFIXES.length; power > 0 && bytes > 0; power--) {
    const prefix = SIZE_PREFIXES.charAt(power - 1).toUpperCase();
    if (bytes % 1024 ** power === 0) return `${bytes / 1024 ** power}${prefix}iB`;
    if (bytes % 1000 ** power === 0) return `${bytes / 1000 ** power}${prefix}B`;
  }
  return `${bytes}B`;
}
