import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, StewardError } from '../../lib/core/errors.ts';
import { atExit } from './cleanup.ts';
import { cleanEnvironment } from './environment.ts';

const run = promisify(execFile);

interface Program {
  readonly command: string;
  /** An argument that makes it exit at once, and what a usable copy then prints. */
  readonly probe: readonly [argument: string, output: RegExp];
  /** From conda-forge. The first names the folder, so a new version is installed afresh. */
  readonly packages: readonly [string, ...string[]];
}

const PROGRAMS = {
  nomad: { command: 'nomad', probe: ['version', /^Nomad v/], packages: ['nomad=1.11.3'] },
  consul: { command: 'consul', probe: ['version', /^Consul /], packages: ['consul=1.7.3'] },
  moto_server: {
    command: 'moto_server',
    probe: ['--help', /^usage/],
    packages: ['moto=5.1.22', 'flask', 'flask-cors', 'jsonpath-ng'],
  },
  node24: { command: 'node', probe: ['--version', /^v24\./], packages: ['nodejs=24'] },
  actionlint: { command: 'actionlint', probe: ['-version', /^v?\d/], packages: ['actionlint=1.7.12'] },
} as const satisfies Record<string, Program>;

const INSTALLERS = ['micromamba', 'mamba', 'conda'];

export type ProgramName = keyof typeof PROGRAMS;
type Progress = (message: string) => void;

/** The path of a program: a working copy on PATH, or else our own, installed on first use. */
export async function findProgram(name: ProgramName, onProgress?: Progress): Promise<string> {
  if (name === 'node24' && process.version.startsWith('v24.')) return process.execPath;
  const program: Program = PROGRAMS[name];
  const found = await findOnPath(program.command, program.probe);
  if (found) return found;

  const cache = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'nomad-steward');
  const folder = join(cache, program.packages[0].replace('=', '-'));
  const path = join(folder, 'bin', program.command);
  if (!existsSync(path)) {
    mkdirSync(cache, { recursive: true });
    await install(program, folder, onProgress);
  }
  return path;
}

async function findOnPath(
  command: string,
  [argument, output]: Program['probe'],
): Promise<string | undefined> {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  for (const path of folders.map((folder) => resolve(folder, command)).filter(existsSync)) {
    // A version manager's shim can outlive its program, so being there is not enough.
    const result = await run(path, [argument], { env: cleanEnvironment(), timeout: 60_000 }).catch(
      () => undefined,
    );
    if (result && output.test(result.stdout)) return path;
  }
  return undefined;
}

async function findInstaller({ command, packages }: Program): Promise<string> {
  for (const name of INSTALLERS) {
    const installer = await findOnPath(name, ['--version', /\d/]);
    if (installer) return installer;
  }
  throw new StewardError('program-missing', `The sandbox needs ${command}, and PATH has no usable copy`, {
    remedy: `Install it (${packages.join(', ')}), or install micromamba, mamba or conda and Steward will fetch it.`,
  });
}

/** A conda prefix cannot be moved, so it is built under a name of its own, and `folder` links to it once whole. */
async function install(program: Program, folder: string, onProgress?: Progress): Promise<void> {
  const installer = await findInstaller(program);
  onProgress?.(`Installing ${program.packages[0]} from conda-forge into ${folder}`);

  const prefix = `${folder}-${randomBytes(4).toString('hex')}`;
  const channel = ['--override-channels', '-c', 'conda-forge'];
  const installing = run(installer, [
    'create',
    '--yes',
    '--quiet',
    '-p',
    prefix,
    ...channel,
    ...program.packages,
  ]);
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
    if (existsSync(join(folder, 'bin', program.command))) return; // Another process finished first.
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
