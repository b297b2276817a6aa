import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { StewardError } from '../core/errors.ts';

export interface Permissions {
  readonly mode?: number | undefined;
  readonly uid?: number | undefined;
  readonly gid?: number | undefined;
}

export interface PermissionFlags {
  readonly mode?: string;
  readonly owner?: string;
  readonly group?: string;
}

const LARGEST_ID = 2 ** 32 - 2;
const DATABASES = { owner: 'passwd', group: 'group' };

/** The owner must be able to read it: that is how a watcher which is not root compares it. */
function parseMode(text: string): number {
  if (/^(0o?)?[4-7][0-7]{2}$/.test(text)) return Number.parseInt(text.slice(-3), 8);
  throw new StewardError('usage', '--mode must be three octal digits that let the owner read, such as 640.');
}

/** `getent` also knows the accounts of a directory service. A host without it has only its own files. */
function entriesFor(database: string, name: string): string {
  const { error, stdout } = spawnSync('getent', [database, '--', name], { encoding: 'utf8' });
  if (!error) return stdout;
  return existsSync(`/etc/${database}`) ? readFileSync(`/etc/${database}`, 'utf8') : '';
}

function idOf(flag: keyof typeof DATABASES, name: string): number {
  if (/^\d+$/.test(name) && Number(name) <= LARGEST_ID) return Number(name);
  const entries = entriesFor(DATABASES[flag], name).split('\n');
  const [, , id] = entries.map((line) => line.split(':')).find(([listed]) => listed === name) ?? [];
  if (id) return Number(id);
  throw new StewardError('usage', `--${flag} "${name}" is not known on this host`, {
    remedy: 'Give one name, or its number.',
  });
}

export const parsePermissions = ({ mode, owner, group }: PermissionFlags): Permissions => ({
  mode: mode === undefined ? undefined : parseMode(mode),
  uid: owner === undefined ? undefined : idOf('owner', owner),
  gid: group === undefined ? undefined : idOf('group', group),
});
