import * as z from 'zod';
import { refuse } from './text.ts';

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

/** In bytes. */
export const size = z
  .string()
  .transform(
    (written, context) =>
      parseSize(written) ??
      refuse(context, 'is not a size. Write it as 500MB, 10GiB or 1.5T, with a decimal point.'),
  )
  .meta({ title: 'size' });
