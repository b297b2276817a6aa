import type { Globals } from './terminal.ts';

export function importManifest(_globals: Globals, _options: { cluster?: string }): Promise<void> {
  throw new Error('`steward import` is not built yet.');
}
