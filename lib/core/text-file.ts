import { readFileSync, statSync } from 'node:fs';
import { messageOf, StewardError } from './errors.ts';

const MAX_FILE_BYTES = 2 * 2 ** 20;

/** A user's file as text, without a BOM and with Unix line ends. */
export function readTextFile(path: string): string {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > MAX_FILE_BYTES) throw new Error('it is larger than the limit of 2 MiB');
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)).replaceAll(/\r\n?/g, '\n');
  } catch (cause) {
    if (cause instanceof Error && 'code' in cause && cause.code === 'ENOENT')
      throw new StewardError('unreadable-file', `Cannot read ${path}: it does not exist`, {
        remedy: 'Check the path.',
      });
    throw new StewardError('unreadable-file', `Cannot read ${path}: ${messageOf(cause)}`, {
      remedy: 'Check the path, and that the file is text saved as UTF-8.',
    });
  }
}
