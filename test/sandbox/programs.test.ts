import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { type ScratchFolder, scratchFolder } from '../../sandbox/processes/scratch-folder.ts';

let home: ScratchFolder;

beforeEach(() => {
  home = scratchFolder('test');
  mkdirSync(join(home.path, 'bin'));
});
afterEach(() => home.remove());

const script = (name: string, body: string) =>
  writeFileSync(join(home.path, 'bin', name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });

/** Makes `bin/nomad` in the prefix that it is given, and then exits with `status`. */
const installer = (status: number) =>
  script(
    'conda',
    `[ $1 = --version ] && echo 1 && exit\n/bin/mkdir -p "$5/bin"; : > "$5/bin/nomad"; exit ${status}`,
  );

async function findNomad(STEWARD_NOMAD_VERSION?: string) {
  const code =
    "import('./sandbox/processes/programs.ts').then((m) => m.findProgram('nomad')).then(console.log)";
  const env = { PATH: join(home.path, 'bin'), XDG_CACHE_HOME: home.path, STEWARD_NOMAD_VERSION };
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', '-e', code], { env });
  return stdout.trim();
}

test('a program on PATH is used only if it runs', async () => {
  script('nomad', 'exit 127');
  await expect(findNomad()).rejects.toThrow('install micromamba, mamba or conda');
  script('nomad', 'echo Nomad v1.10.0');
  expect(await findNomad()).toBe(join(home.path, 'bin', 'nomad'));
});

test('a program on PATH is used only if its version will do, and the error names the one needed', async () => {
  script('nomad', 'echo Nomad v1.9.7+ent');
  await expect(findNomad()).rejects.toThrow('needs nomad >= 1.10');
  expect(await findNomad('1.9.7')).toBe(join(home.path, 'bin', 'nomad'));
  installer(0);
  expect(await findNomad('1.7.7')).toBe(join(home.path, 'nomad-steward/nomad-1.7.7/bin/nomad'));
});

test('a half-finished install does not count, and a finished one is not repeated', async () => {
  installer(1);
  await expect(findNomad()).rejects.toThrow('Could not install nomad');
  expect(readdirSync(join(home.path, 'nomad-steward'))).toEqual([]);

  installer(0);
  const installed = await findNomad();
  installer(1);
  expect(await findNomad()).toBe(installed);
});
