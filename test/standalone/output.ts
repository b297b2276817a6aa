import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { unzipSync } from 'fflate';
import { expect } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { filesUnder } from '../infra/synthesize.ts';
import { cliIn, folderWith } from '../support/steward.ts';

export const OUT = 'steward.out';

/** The CLI in a copy of one of the examples. `synth` must succeed, and gives the template. */
export function cliInCopyOf(example: string, env = {}) {
  const steward = cliIn({}, env);
  cpSync(packagePath('examples', example), steward.cwd, { recursive: true });
  async function synth(...args: string[]) {
    expect(await steward('synth', ...args)).toMatchObject({ status: 0, stderr: '' });
    return JSON.parse(readFileSync(join(steward.cwd, OUT, 'template.json'), 'utf8'));
  }
  return Object.assign(steward, { synth });
}

export const contentsOf = (folder: string): Record<string, string> =>
  Object.fromEntries(
    filesUnder(folder).map((file) => [relative(folder, file), readFileSync(file, 'base64')]),
  );

/** The output in `cwd` as `SandboxStack` takes it: each function's code is what its zip holds. */
export function unzipped(cwd: string) {
  const { Resources } = JSON.parse(readFileSync(join(cwd, OUT, 'template.json'), 'utf8'));
  const directory = folderWith({});
  for (const { Type, Properties } of Object.values<any>(Resources)) {
    if (Type !== 'AWS::Lambda::Function') continue;
    const { S3Key } = Properties.Code;
    const folder = join(directory, `asset.${S3Key.replace('.zip', '')}`);
    mkdirSync(folder, { recursive: true });
    const zip = readFileSync(join(cwd, OUT, 'assets', S3Key.split('/')[1]));
    for (const [name, content] of Object.entries(unzipSync(zip))) writeFileSync(join(folder, name), content);
  }
  return { directory, resources: Resources };
}
