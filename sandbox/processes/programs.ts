import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, StewardError } from '../../lib/core/errors.ts';
import { parseRange } from '../../lib/values/versions.ts';
import { atExit } from './cleanup.ts';
import { cleanEnvironment } from './environment.ts';

const run = promisify(execFile);

export interface Program {
  readonly command: string;
  /** An argument that makes it exit at once, and what a working copy then prints, with its version as a group. */
  readonly probe: readonly [argument: string, output: RegExp];
  /** The versions that will do, where it matters. */
  readonly range?: string;
  /** From conda-forge. The first names the folder, so a new version is installed afresh. */
  readonly packages: readonly [string, ...string[]];
}

type Packaged = Omit<Program, 'probe'>;

const PROGRAMS = {
  // The first with dynamic host volumes.
  nomad: {
    command: 'nomad',
    probe: ['version', /^Nomad v([\d.]+)/],
    range: '>= 1.10',
    packages: ['nomad=1.11.3'],
  },
  consul: {
    command: 'consul',
    probe: ['version', /^Consul v?([\d.]+)/],
    range: '>= 1.7',
    packages: ['consul=1.7.3'],
  },
} as const satisfies Record<string, Program>;

const INSTALLERS = ['micromamba', 'mamba', 'conda'];

type Progress = (message: string) => void;

export async function findProgram(name: keyof typeof PROGRAMS, onProgress?: Progress): Promise<string> {
  const version = name === 'nomad' && process.env.STEWARD_NOMAD_VERSION;
  return version ? findNomad(version, onProgress) : findOrInstall(PROGRAMS[name], onProgress);
}

/** The path of exactly this version of Nomad. */
export async function findNomad(version: string, onProgress?: Progress): Promise<string> {
  if (!/^\d+\.\d+\.\d+$/.test(version)) {
    throw new StewardError('invalid-variable', `"${version}" is not a version of Nomad`, {
      remedy: 'Set STEWARD_NOMAD_VERSION to one such as 1.9.7, or unset it.',
    });
  }
  return findOrInstall({ ...PROGRAMS.nomad, range: version, packages: [`nomad=${version}`] }, onProgress);
}

/** The path of a program: a working copy of a fitting version on PATH, or else our own, installed on first use. */
export async function findOrInstall(program: Program, onProgress?: Progress): Promise<string> {
  return (await findOnPath(program)) ?? ownCopy(program, join('bin', program.command), onProgress);
}

/** The path of a file or folder in our own copy of a program's packages, which are installed on first use. */
export async function ownCopy(program: Packaged, file: string, onProgress?: Progress): Promise<string> {
  const cache = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'nomad-steward');
  const folder = join(cache, program.packages[0].replace('=', '-'));
  const path = join(folder, file);
  if (!existsSync(path)) {
    mkdirSync(cache, { recursive: true });
    await install(program, folder, path, onProgress);
  }
  return path;
}

async function findOnPath({
  command,
  probe: [argument, output],
  range,
}: Omit<Program, 'packages'>): Promise<string | undefined> {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  for (const path of folders.map((folder) => resolve(folder, command)).filter(existsSync)) {
    // A version manager's shim can outlive its program, so being there is not enough.
    const result = await run(path, [argument], { env: cleanEnvironment(), timeout: 60_000 }).catch(
      () => undefined,
    );
    const [printed, version = ''] = output.exec(result?.stdout ?? '') ?? [];
    if (printed && (!range || parseRange('version', range)?.(version))) return path;
  }
  return undefined;
}

async function findInstaller({ command, range, packages }: Packaged): Promise<string> {
  for (const name of INSTALLERS) {
    const installer = await findOnPath({ command: name, probe: ['--version', /\d/] });
    if (installer) return installer;
  }
  const needed = range ? `${command} ${range}` : command;
  throw new StewardError('program-missing', `The sandbox needs ${needed}, and PATH has no usable copy`, {
    remedy: `Install it (${packages.join(', ')}), or install micromamba, mamba or conda and Steward will fetch it.`,
  });
}

/** A conda prefix cannot be moved, so it is built under a name of its own, and `folder` links to it once whole. */
async function install(
  program: Packaged,
  folder: string,
  path: string,
  onProgress?: Progress,
): Promise<void> {
  const installer = await findInstaller(program);
  onProgress?.(`Installing ${program.packages[0]} from conda-forge into ${folder}`);

  const prefix = `${folder}-${randomBytes(4).toString('hex')}`;
  const options = ['--yes', '--quiet', '-p', prefix, '--override-channels', '-c', 'conda-forge'];
  const installing = run(installer, ['create', ...options, ...program.packages]);
  let linked = false;
  const discardUnlinked = atExit(() => {
    installing.child.kill('SIGKILL');
    if (!linked) rmSync(prefix, { recursive: true, force: true, maxRetries: 5 });
  });
  try {
    await installing;
    if (!existsSync(folder)) rmSync(folder, { force: true }); // A link whose prefix was deleted.
    symlinkSync(prefix, folder);
    linked = true;
  } catch (cause) {
    if (existsSync(path)) return; // Another process finished first.
    throw new StewardError(
      'install-failed',
      `Could not install ${program.command}: ${messageOf(cause).trim()}`,
      {
        remedy: `Remove ${folder} and try again, or put your own ${program.command} on PATH.`,
        cause,
      },
    );
  } finally {
    discardUnlinked();
  }
}
