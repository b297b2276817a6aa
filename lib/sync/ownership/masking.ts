import { Sensitive } from '../../core/sensitive.ts';
import type { Existing } from '../../kinds/kind.ts';
import { mapValues } from '../../values/references.ts';

/**
 * A cluster returns a policy's rules in the clear, even if they came from a secret. The owner's claim names such
 * fields, and they stay masked when the manifest no longer says where they came from (S1).
 */
export function withMasks(object: Existing): Existing {
  const { masked } = object;
  if (!masked) return object;
  const mask = (value: unknown, path: readonly string[]): unknown =>
    typeof value === 'string' && masked.includes(path.join('.')) ? new Sensitive(value) : value;
  return { ...object, spec: mapValues(object.spec, mask) };
}
