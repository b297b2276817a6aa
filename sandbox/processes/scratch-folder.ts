import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { makeTemporaryFolder } from '../../lib/core/temporary-folder.ts';
import { atExit } from './cleanup.ts';

export interface ScratchFolder {
  readonly path: string;
  readonly remove: () => void;
}

/** A temporary folder that is gone by the time this process is. */
export function scratchFolder(name: string): ScratchFolder {
  const path = makeTemporaryFolder(name);
  const remove = atExit(() => {
    // A Nomad client run by root mounts a tmpfs for the secrets of each task.
    for (const mount of mountsUnder(path)) spawnSync('umount', ['--lazy', mount]);
    rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  });
  return { path, remove };
}

function mountsUnder(folder: string): string[] {
  if (!existsSync('/proc/mounts')) return [];
  return readFileSync('/proc/mounts', 'utf8')
    .split('\n')
    .map((line) => line.split(' ')[1] ?? '')
    .filter((mount) => mount.startsWith(`${folder}/`))
    .toReversed();
}
