import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** The commit of each release. Today's code is checked against them all. */
const COMMITS = ['6fe854d'];

const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'nomad-steward', 'releases');

/** `root` holds a version's source and its `dist`. */
export interface Version {
  readonly name: string;
  readonly root: string;
}

export const TODAY: Version = { name: 'today', root: resolve(import.meta.dirname, '../..') };
export const RELEASES: Version[] = COMMITS.map((name) => ({ name, root: join(CACHE, name) }));

/** With the release's own dependencies: built with today's, it would share whatever an upgrade of them breaks. */
function build({ name, root }: Version): void {
  console.error(`Building release ${name} into ${root}. That needs its commit, which a shallow clone lacks.`);
  mkdirSync(CACHE, { recursive: true });
  const folder = mkdtempSync(`${root}-`);
  const run = (program: string, ...args: string[]) =>
    execFileSync(program, args, { cwd: folder, encoding: 'utf8' });
  try {
    run('git', '-C', TODAY.root, 'archive', '--output', join(folder, 'source.tar'), name);
    run('tar', '-xf', 'source.tar');
    run('npm', 'ci', '--include=dev', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund');
    run('npm', 'run', 'prepare');
    for (const spent of ['source.tar', 'node_modules']) rmSync(join(folder, spent), { recursive: true });
    // Last, so that a build that was interrupted is never taken for a whole one.
    renameSync(folder, root);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Vitest's global set-up: builds each release once, before test files race to. */
export function setup(): void {
  for (const release of RELEASES) if (!existsSync(release.root)) build(release);
}
