import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** A path inside this package, found alike from the source, from a bundle and from a user's node_modules. */
export function packagePath(...segments: string[]): string {
  const root = dirname(createRequire(import.meta.url).resolve('nomad-steward/package.json'));
  return join(root, ...segments);
}
