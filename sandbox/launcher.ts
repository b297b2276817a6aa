import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../lib/core/package-root.ts';
import { shellQuoted } from '../lib/core/wording.ts';
import type { Environment } from './processes/environment.ts';

/** Any of these could lead a tool to a real account or cluster, or past the stand-in. */
const UNSET = "unset AWS_PROFILE $(env | grep -oE '^(AWS|CONSUL|NOMAD|STEWARD)_[A-Za-z0-9_]*')";
/** So could a profile, which may name an endpoint for one service. */
const NO_PROFILES = { AWS_CONFIG_FILE: '/dev/null', AWS_SHARED_CREDENTIALS_FILE: '/dev/null' };

/** The lines that point a shell at the sandbox, and at nothing else. */
export const shellLines = (variables: Environment, bin: string): string[] => [
  UNSET,
  ...Object.entries({ ...variables, ...NO_PROFILES }).map(
    ([name, value]) => `export ${name}=${shellQuoted(value)}`,
  ),
  `export PATH=${shellQuoted(bin)}:"$PATH"`,
];

/** Makes a folder for PATH, since a program that the sandbox has fetched is on nobody's. */
export function linkPrograms(folder: string, programs: Readonly<Record<string, string>>): string {
  const bin = join(folder, 'bin');
  mkdirSync(bin);
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));
  return bin;
}

function writeScript(path: string, lines: readonly string[]): string {
  writeFileSync(path, ['#!/bin/sh', ...lines, ''].join('\n'), { mode: 0o700 });
  return path;
}

interface LauncherOptions {
  readonly variables: Environment;
  /** What `steward` reads. */
  readonly manifest: string;
  /** The path of each further command. */
  readonly programs: Readonly<Record<string, string>>;
}

/** Writes a script that runs its arguments in the sandbox, whatever the terminal's variables are. */
export function writeLauncher(folder: string, { variables, manifest, programs }: LauncherOptions): string {
  const bin = linkPrograms(folder, programs);
  const steward = [process.execPath, packagePath('dist/cli/steward.js')].map(shellQuoted).join(' ');
  writeScript(join(bin, 'steward'), [
    // `--name` takes the place of `--file`, and the two are refused together.
    `for word; do case $word in --) break ;; --name | --name=*) exec ${steward} "$@" ;; esac; done`,
    `exec ${steward} --file ${shellQuoted(manifest)} "$@"`,
  ]);
  return writeScript(join(folder, 'run'), [...shellLines(variables, bin), 'exec "$@"']);
}
