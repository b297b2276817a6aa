import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { folderWith } from '../support/steward.ts';

const read = (page: string) => readFileSync(packagePath(page), 'utf8');
const blocksOf = (page: string, language: string) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text);

const PAGE = 'docs/start/getting-started.md';

/** Times move on, and the columns with them. */
const timeless = (text: string) =>
  text
    .replaceAll(/\d+[dhm]( \d+[hm])?/g, 'TIME')
    .replaceAll(/ +/g, ' ')
    .trim();

/** Each command of the page's second terminal, with the output that the page shows for it, if any. */
const steps = blocksOf(PAGE, 'console')
  .flatMap((block) => block.split(/^\$ /m).slice(1))
  .map((step) => ({ command: step.slice(0, step.indexOf('\n')), shown: step.slice(step.indexOf('\n') + 1) }));

test('getting started works as printed', async () => {
  const [manifest] = blocksOf(PAGE, 'yaml');
  expect(blocksOf('README.md', 'yaml')).toContain(manifest);
  // `npm run check:package` follows the first block, which installs the package.
  const [, deploy, ...unrun] = blocksOf(PAGE, 'sh');
  expect(unrun).toEqual([]);

  const cwd = folderWith({
    'steward.yaml': manifest.replace('nomad.internal:4646', '127.0.0.1:1'),
    'bin/steward': `#!/bin/sh\nexec "${process.execPath}" "${packagePath('dist/cli/steward.js')}" "$@"\n`,
  });
  chmodSync(join(cwd, 'bin/steward'), 0o755);
  const env = { ...cleanEnvironment(), PATH: `${join(cwd, 'bin')}:${process.env.PATH}` };

  const sandbox = spawn('sh', ['-c', `exec ${deploy}`], { cwd, env, stdio: ['ignore', 'pipe', 'ignore'] });
  onTestFinished(() => void sandbox.kill());
  let printed = '';
  sandbox.stdout.on('data', (chunk) => (printed += chunk));
  await vi.waitFor(() => expect(printed).toContain('Ctrl-C'), { timeout: 90_000 });
  const [assignment, run] = /run=(\S+)$/m.exec(printed)!;

  // One shell runs them all, since a later command uses an earlier one's variable.
  const script = steps.map(({ command }) => `${command} 2>&1; echo "exit $?"`).join('\n');
  const { stdout } = spawnSync('sh', ['-c', `${assignment}\n${script}`], { cwd, env, encoding: 'utf8' });
  const results = [...stdout.replaceAll(/^Waiting \d+s .*\n/gm, '').matchAll(/(.*?)^exit (\d+)\n/gms)];
  expect(results).toHaveLength(steps.length);
  for (const [index, { command, shown }] of steps.entries()) {
    const [, output, status] = results[index];
    expect(status, `${command}\n${output}`).toBe(shown.startsWith('Error') ? '1' : '0');
    expect(timeless(output), command).toContain(timeless(shown));
  }

  // What `status` suggests names the sandbox's manifest, which the script names too.
  const [, suggested] = /`(steward status --all .*?)`/s.exec(stdout)!;
  const all = spawnSync(run, suggested.split(' '), { cwd, env, encoding: 'utf8' });
  expect(all.stdout, all.stderr).toContain('Everything is healthy');
  expect(all.stdout).not.toContain('Why:');

  sandbox.kill('SIGINT');
  await once(sandbox, 'exit');
  expect(existsSync(run)).toBe(false);
});

test('no page has a command that would run outside the sandbox if `run` were unset', () => {
  const pages = readdirSync(packagePath('docs'), { recursive: true, encoding: 'utf8' })
    .filter((page) => page.endsWith('.md'))
    .map((page) => `docs/${page}`);
  expect(['README.md', ...pages].filter((page) => /(?<!")\$run\b/.test(read(page)))).toEqual([]);
  for (const { command } of steps) expect(command).toMatch(/^(\w+=\$\()?"\$run" /);
});
