import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { filesUnder } from '../infra/synthesize.ts';
import type { Moto } from '../support/moto.ts';
import { folderWith } from '../support/steward.ts';
import { findProvider, findTool } from '../support/tools.ts';

/** A root's provider block for moto. */
export const PROVIDER = 'provider "aws" {\n  s3_use_path_style = true\n  max_retries       = 1\n}\n';

/** Real OpenTofu, with its providers from a local mirror and moto as all the network that it has. */
export async function tofuOn(moto: Moto) {
  const program = await findTool('tofu');
  const mirror = folderWith({});
  for (const name of ['aws', 'tls'] as const) {
    const folder = await findProvider(name);
    for (const file of filesUnder(folder)) {
      const link = join(mirror, 'registry.opentofu.org/hashicorp', name, relative(folder, file));
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(file, link);
    }
  }
  const settings = `provider_installation {\n  filesystem_mirror {\n    path = "${mirror}"\n  }\n}\n`;
  const env = {
    ...cleanEnvironment(),
    ...moto.env,
    TF_CLI_CONFIG_FILE: join(folderWith({ tofurc: settings }), 'tofurc'),
    // For a bucket's tags, the provider puts the account in front of the endpoint's host.
    HTTP_PROXY: moto.endpoint,
    HTTPS_PROXY: 'http://127.0.0.1:1',
  };

  const attempt = (cwd: string, command: string, ...args: string[]) =>
    new Promise<{ status: number | null; output: string }>((resolve) => {
      const options = { cwd, env, maxBuffer: 2 ** 26 };
      const child = execFile(program, [command, '-no-color', ...args], options, (_error, stdout, stderr) =>
        resolve({ status: child.exitCode, output: stdout + stderr }),
      );
      child.stdin?.end();
    });
  async function run(...args: Parameters<typeof attempt>): Promise<string> {
    const { status, output } = await attempt(...args);
    if (status !== 0) throw new Error(`tofu ${args[1]} exited with ${status}:\n${output.slice(-4000)}`);
    return output;
  }
  return Object.assign(run, { attempt });
}
