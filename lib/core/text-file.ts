import { readFileSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import { messageOf, StewardError } from './errors.ts';

const MAX_FILE_BYTES = 2 * 2 ** 20;

/** A file as a message names it: relative to the working directory, if it is inside that. */
export function shownPath(file: string): string {
  const path = relative('', file);
  return path === '' || path.startsWith('..') ? file : path;
}

/** A user's file as text, without a BOM and with Unix line ends. */
export function readTextFile(path: string): string {
  const unreadable = (reason: string, remedy: string): StewardError =>
    new StewardError('unreadable-file', `Cannot read ${shownPath(path)}: ${reason}`, { remedy });
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) throw unreadable('it is a folder', 'Give a file in it.');
    if (!stats.isFile())
      throw unreadable('it is a pipe or a device', 'Save its text to a file, and give that.');
    if (stats.size > MAX_FILE_BYTES)
      throw unreadable('it is larger than the limit of 2 MiB', 'Check the path.');
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)).replaceAll(/\r\n?/g, '\n');
  } catch (error) {
    if (error instanceof StewardError) throw error;
    if (error instanceof Error && 'code' in error && error.code === 'ENOENT')
      throw unreadable('it does not exist', 'Check the path.');
    throw unreadable(messageOf(error), 'Check the path, and that the file is text saved as UTF-8.');
  }
}
