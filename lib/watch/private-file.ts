import { randomUUID } from 'node:crypto';
import { open, readFile, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Sensitive } from '../core/sensitive.ts';

const OWNER_ONLY = 0o600;

/** Hidden, and without the file's extension, so that an agent which loads a whole folder passes it by. */
export const siblingOf = (path: string, suffix: string): string =>
  join(dirname(path), `.${basename(path)}.${suffix}`);

export async function holdsPrivately(path: string, content: Sensitive): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  if (stats && !stats.isFile()) throw new Error('it is not a regular file');
  const isPrivate = stats !== undefined && (stats.mode & 0o777) === OWNER_ONLY;
  return isPrivate && (await readFile(path, 'utf8')) === content.reveal();
}

/** A reader sees the old file or the new one, even after a power cut (M4). */
export async function writePrivately(path: string, content: Sensitive): Promise<void> {
  const draft = siblingOf(path, randomUUID());
  const file = await open(draft, 'wx', OWNER_ONLY);
  try {
    // Root writes for a service's user, who could not read a private file of root's.
    if (process.getuid?.() === 0) {
      const { uid, gid } = await stat(path).catch(() => stat(dirname(path)));
      await file.chown(uid, gid);
    }
    await file.writeFile(content.reveal());
    await file.sync();
    await rename(draft, path);
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}
