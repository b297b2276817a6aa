import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { cliIn } from '../support/steward.ts';

const CLI = packagePath('dist/cli/steward.js');
const cluster = { type: 'nomad', address: 'http://127.0.0.1:1' };
const manifest = { name: 'prod', clusters: { apps: { ...cluster, tokens: { ci: { policies: ['p'] } } } } };
const linesOf = (text: string) => text.split('\n').filter(Boolean);

test("every command's help fits in 80 columns", async () => {
  const steward = cliIn({});
  const pages: string[] = [];
  async function read(path: string[]) {
    const { stdout } = await steward(...path, '--help');
    pages.push(stdout);
    if (path.length > 0 && !/^Usage: .* \[command]$/m.test(stdout)) return;
    for (const name of linesOf((await steward('complete', '--', ...path, '')).stdout))
      if (name !== 'help') await read([...path, name]);
  }
  await read([]);
  expect(pages.length).toBeGreaterThan(20);
  expect(pages.flatMap(linesOf).filter((line) => line.length > 80)).toEqual([]);
});

test.for([
  ['ro', ['rotate']],
  ['plan --o', ['--only']],
  ['plan --js', ['--json']],
  ['plan --only ', ['acl', 'tokens', 'volumes']],
  ['plan --only = a', ['acl']],
  ['--file = other.yaml init ', ['mesh']],
  ['-f other.yaml try-login mesh ', ['pods']],
  ['status --cluster ', ['apps']],
  ['-f other.yaml init ', ['mesh']],
  ['rotate apps/ci apps/ci', ['apps/ci']],
  ['exec apps/ci -- ', []],
  ['-f ', []],
])('bash completes `steward %s`', ([line, expected]) => {
  const config = { jwksUrl: 'https://127.0.0.1:1', boundAudiences: ['consul'] };
  const mesh = { type: 'consul', authMethods: { pods: { type: 'jwt', config } } };
  const other = { name: 'other', clusters: { mesh } };
  const { cwd } = cliIn({ 'steward.yaml': manifest, 'other.yaml': other });
  const script = `steward() { "$NODE" "$CLI" "$@"; }
    eval "$(steward completion bash)"
    COMP_WORDS=(steward "$@") COMP_CWORD=$#
    _steward
    printf '%s\\n' "\${COMPREPLY[@]}"`;
  const env = { NODE: process.execPath, CLI };
  const words = String(line).split(' ');
  expect(
    linesOf(execFileSync('bash', ['--norc', '-c', script, 'bash', ...words], { cwd, env }).toString()),
  ).toEqual(expected);
});

test('-f - reads the manifest from stdin, with its paths from the working folder, up to the limit', () => {
  const { cwd } = cliIn({ 'base.yaml': manifest });
  const validate = (input: string) =>
    execFileSync(process.execPath, [CLI, '-f', '-', 'validate'], { cwd, input, stdio: 'pipe' }).toString();
  expect(validate('extends: base.yaml')).toContain('stdin is valid: 1 cluster, 1 token.');
  expect(() => validate('name: prod\nclusters: 1')).toThrow('stdin:2: clusters');
  expect(() => validate('#'.repeat(2 ** 21 + 1))).toThrow('larger than the limit');
});
