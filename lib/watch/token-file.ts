import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { open, readFile, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { StewardError } from '../core/errors.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { Permissions } from './permissions.ts';

const OWNER_ONLY = 0o600;
const GROUP_BITS = 0o070;
const PERMISSION_BITS = 0o777;
/** To `chown`. */
const UNCHANGED = -1;

/** Hidden, and without the file's extension, so that an agent which loads a whole folder passes it by. */
export const siblingOf = (path: string, suffix: string): string =>
  join(dirname(path), `.${basename(path)}.${suffix}`);

const permissionsOf = ({ mode, uid, gid }: Stats): Record<keyof Permissions, number> => ({
  mode: mode & PERMISSION_BITS,
  uid,
  gid,
});

/** A file as it was found, and how to replace it. */
export interface TokenFile {
  readonly holds: (content: Sensitive) => boolean;
  /** It has the mode, owner and group that were asked for. */
  readonly hasPermissions: boolean;
  readonly replace: (content: Sensitive) => Promise<void>;
}

/** Root writes for a service's user, who could not read a private file of root's. So the folder says whose it is. */
async function permissionsOfNewFile(path: string): Promise<Permissions> {
  return process.getuid?.() === 0 ? { ...permissionsOf(await stat(dirname(path))), mode: OWNER_ONLY } : {};
}

/** A reader sees the old file or the new one, even after a power cut (M4). */
async function replace(path: string, content: Sensitive, permissions: Permissions): Promise<void> {
  const { mode = OWNER_ONLY, uid = UNCHANGED, gid = UNCHANGED } = permissions;
  const draft = siblingOf(path, randomUUID());
  const file = await open(draft, 'wx', OWNER_ONLY);
  try {
    await file.chown(uid, gid).catch((cause: unknown) => {
      throw new StewardError('unwritable-file', `This user may not give ${path} its owner and group`, {
        remedy: 'Run as root, or pass an --owner and a --group that are your own.',
        cause,
      });
    });
    await file.chmod(mode);
    await file.writeFile(content.reveal());
    await file.sync();
    await rename(draft, path);
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}

/** Whatever `asked` leaves out, a file keeps, since its reader depends on it. */
export async function readTokenFile(path: string, asked: Permissions): Promise<TokenFile> {
  const stats = await stat(path).catch(() => undefined);
  if (stats && !stats.isFile()) throw new Error('it is not a regular file');
  const bytes = stats && (await readFile(path));
  const found = stats ? permissionsOf(stats) : await permissionsOfNewFile(path);
  const mode = asked.mode ?? found.mode ?? OWNER_ONLY;
  // Only root can keep any group, and one that the mode gives nothing is no reason to fail.
  const keepsGroup = process.getuid?.() === 0 || (mode & GROUP_BITS) !== 0;
  const wanted = {
    mode,
    uid: asked.uid ?? found.uid,
    gid: asked.gid ?? (keepsGroup ? found.gid : undefined),
  };
  return {
    holds: (content) => bytes?.equals(Buffer.from(content.reveal())) ?? false,
    hasPermissions:
      mode === found.mode && wanted.uid === found.uid && (wanted.gid ?? found.gid) === found.gid,
    replace: (content) => replace(path, content, wanted),
  };
}
