import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../../lib/core/package-root.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { paint } from '../views/terminal.ts';
import type { DemoContext } from './context.ts';

/** Runs `steward` beside this manifest as a person would, and returns what it prints. */
export async function runSteward({ aws }: DemoContext, manifest: object, words: string): Promise<string> {
  const folder = scratchFolder('demo');
  writeFileSync(join(folder.path, 'steward.yaml'), JSON.stringify(manifest));
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [packagePath('dist/cli/steward.js'), ...words.split(' ')],
    { cwd: folder.path, env: { ...cleanEnvironment(), ...aws.env, COLUMNS: '78' } },
  ).finally(folder.remove);
  return stdout;
}

/** The same, where the audience sees the command and its output. */
export async function showSteward(context: DemoContext, manifest: object, words: string): Promise<string> {
  context.say(paint('cyan', `  $ steward ${words}`));
  const stdout = await runSteward(context, manifest, words);
  context.say(paint('dim', stdout.trimEnd().replaceAll(/^(?=.)/gm, '  ')));
  return stdout;
}
