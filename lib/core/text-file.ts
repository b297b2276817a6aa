import { existsSync, readFileSync, readSync, statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { messageOf, StewardError } from './errors.ts';
import { decodeUtf8 } from './utf8.ts';

const MAX_FILE_BYTES = 2 * 2 ** 20;

/** On the command line, the name of standard input. A path in a manifest is made absolute, so it is never this. */
export const STDIN = '-';

export const isThere = (path: string): boolean => path === STDIN || existsSync(path);

export const resolveArgument = (path: string): string => (path === STDIN ? path : resolve(path));

/** A file as a message names it: relative to the working directory, if it is inside that. */
export function shownPath(file: string): string {
  if (file === STDIN) return 'stdin';
  const path = relative('', file);
  return path === '' || path.startsWith('..') ? file : path;
}

const unreadable = (path: string, reason: string, remedy: string): StewardError =>
  new StewardError('unreadable-file', `Cannot read ${shownPath(path)}: ${reason}`, { remedy });

const tooLarge = (path: string): StewardError =>
  unreadable(path, 'it is larger than the limit of 2 MiB', 'Check the path.');

/** A pipe has no size to check first, and may never end. */
function readStdin(): Buffer {
  const bytes = Buffer.alloc(MAX_FILE_BYTES + 1);
  for (let length = 0; length <= MAX_FILE_BYTES;) {
    const read = readSync(0, bytes, length, bytes.length - length, null);
    if (read === 0) return bytes.subarray(0, length);
    length += read;
  }
  throw tooLarge(STDIN);
}

let recorded: Map<string, Buffer> | undefined;

/** Does synchronous work, and tells which of a user's files it read, with the bytes that each had at first. */
export function recordingReads<T>(work: () => T): { result: T; reads: ReadonlyMap<string, Buffer> } {
  const reads = new Map<string, Buffer>();
  recorded = reads;
  try {
    return { result: work(), reads };
  } finally {
    recorded = undefined;
  }
}

export function readFileBytes(path: string): Buffer {
  try {
    if (path === STDIN) return readStdin();
    const stats = statSync(path);
    if (stats.isDirectory()) throw unreadable(path, 'it is a folder', 'Give a file in it.');
    if (!stats.isFile())
      throw unreadable(path, 'it is a pipe or a device', 'Save its text to a file, and give that.');
    if (stats.size > MAX_FILE_BYTES) throw tooLarge(path);
    const bytes = readFileSync(path);
    if (!recorded?.has(path)) recorded?.set(path, bytes);
    return bytes;
  } catch (error) {
    if (error instanceof StewardError) throw error;
    const isMissing = error instanceof Error && 'code' in error && error.code === 'ENOENT';
    throw unreadable(path, isMissing ? 'it does not exist' : messageOf(error), 'Check the path.');
  }
}

/** A user's file as text, with every character that it has. */
export function readVerbatim(path: string): string {
  const text = decodeUtf8(readFileBytes(path));
  if (text !== undefined) return text;
  throw unreadable(path, 'it is not text', 'Check the path, and that the file is text saved as UTF-8.');
}

/** A file that is to be parsed: without a BOM, and with Unix line ends. */
export const readTextFile = (path: string): string =>
  readVerbatim(path)
    .replace(/^\uFEFF/, '')
    .replaceAll(/\r\n?/g, '\n');
