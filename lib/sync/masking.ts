import { isPlainObject } from '../core/empty.ts';
import { Sensitive } from '../core/sensitive.ts';
import type { ClusterObject } from '../kinds/collection.ts';

/**
 * S1: a cluster returns a policy's rules in the clear, even if they came from a secret. The owner's record names such
 * fields, and they stay masked when the manifest no longer says where they came from.
 */

function mask(value: unknown, field: string, fields: readonly string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => mask(item, field, fields));
  if (isPlainObject(value)) return maskFields(value, fields, `${field}.`);
  return typeof value === 'string' && fields.includes(field) ? new Sensitive(value) : value;
}

const maskFields = (spec: object, fields: readonly string[], prefix = ''): object =>
  Object.fromEntries(Object.entries(spec).map(([key, value]) => [key, mask(value, prefix + key, fields)]));

export const withMasks = <T extends ClusterObject>(object: T): T =>
  object.masked ? { ...object, spec: maskFields(object.spec, object.masked) } : object;
