import { execFile } from 'node:child_process';
import { delimiter, dirname } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../../lib/core/package-root.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';

/** Runs a command as a person would paste it, with the real `nomad` and the built `steward`. */
export async function paste(command: string, env: { NOMAD_ADDR: string } & NodeJS.ProcessEnv, cwd?: string) {
  const PATH = [dirname(await findProgram('nomad')), process.env.PATH].join(delimiter);
  const steward = `steward() { "${process.execPath}" "${packagePath('dist/cli/steward.js')}" "$@"; }`;
  const options = { cwd, timeout: 60_000, env: { ...cleanEnvironment(), ...env, PATH } };
  return promisify(execFile)('sh', ['-c', `${steward}\n${command}`], options);
}
