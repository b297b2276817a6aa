import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

/** The commit of each release, oldest first. */
const COMMITS = ['6fe854d', 'd69b559'];

const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'nomad-steward', 'releases');

/** `root` holds a version's source and its `dist`. */
export interface Version {
  readonly name: string;
  readonly root: string;
}

export const TODAY: Version = { name: 'today', root: resolve(import.meta.dirname, '../..') };
export const RELEASES: Version[] = COMMITS.map((name) => ({ name, root: join(CACHE, name) }));

/** It was held to the interface of those before it, so it stands for them there. What each one stored is checked apart. */
export const LATEST = RELEASES.at(-1)!;

/** With the release's own dependencies: built with today's, it would share whatever an upgrade of them breaks. */
async function build({ name, root }: Version): Promise<void> {
  console.error(`Building release ${name} into ${root}. That needs its commit, which a shallow clone lacks.`);
  mkdirSync(CACHE, { recursive: true });
  const folder = mkdtempSync(`${root}-`);
  const run = (program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd: folder });
  try {
    await run('git', '-C', TODAY.root, 'archive', '--output', join(folder, 'source.tar'), name);
    await run('tar', '-xf', 'source.tar');
    await run(
      'npm',
      'ci',
      '--include=dev',
      '--ignore-scripts',
      '--prefer-offline',
      '--no-audit',
      '--no-fund',
    );
    await run('npm', 'run', 'prepare');
    for (const spent of ['source.tar', 'node_modules']) rmSync(join(folder, spent), { recursive: true });
    // Last, so that a build that was interrupted is never taken for a whole one.
    renameSync(folder, root);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Vitest's global set-up: builds each release once, before test files race to. */
export async function setup(): Promise<void> {
  await Promise.all(RELEASES.filter(({ root }) => !existsSync(root)).map(build));
}
