import { mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, StewardError } from './errors.ts';

/** A new folder that only this user can read. The caller removes it. */
export function makeTemporaryFolder(name: string): string {
  try {
    return realpathSync(mkdtempSync(join(tmpdir(), `steward-${name}-`)));
  } catch (error) {
    throw new StewardError('unwritable-file', `Cannot make a temporary folder: ${messageOf(error)}`, {
      remedy: 'Set TMPDIR to a folder that you can write to.',
    });
  }
}
