import type { Strings } from '../../clients/nomad/volume-fields.ts';

/** What `nomad volume` makes of a value that a spec leaves unquoted. */
function asCliStores(written: string): string {
  if (written === 'true' || written === 'false') return written === 'true' ? '1' : '0';
  if (/^0[0-7]+$/.test(written)) return String(Number.parseInt(written, 8));
  return /^-?\d+\.\d*$/.test(written) ? String(Number(written)) : written;
}

/** V7: the declared values. Where the volume has what Nomad's CLI makes of one, such as 1 for true, that is kept. */
export function keepCliValues(
  field: string,
  declared: Strings,
  stored: Strings,
): { values: Strings; warnings: string[] } {
  const kept = Object.entries(stored).filter(
    ([key, value]) =>
      Object.hasOwn(declared, key) && declared[key] !== value && asCliStores(declared[key] ?? '') === value,
  );
  return {
    values: { ...declared, ...Object.fromEntries(kept) },
    warnings: kept.map(
      ([key, value]) =>
        `keeps "${value}" as \`${field}.${key}\`, which is what \`nomad volume\` makes of an unquoted ${declared[key]}. Declare "${value}" to agree.`,
    ),
  };
}
