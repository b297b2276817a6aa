import { createHash } from 'node:crypto';

/** A hex fingerprint of JSON data. Digests are stored in clusters, so this must never change. */
export function digest(value: unknown, length = 12): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);
}
