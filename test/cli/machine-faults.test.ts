import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { cliIn, folderWith } from '../support/steward.ts';

test('output that cannot be written is an error, with its cause', () => {
  const command = [
    process.execPath,
    packagePath('dist/cli/steward.js'),
    '-f',
    'examples/minimal/steward.yaml',
    'validate',
  ];
  // Open only for reading, since not every system has /dev/full.
  expect(spawnSync('sh', ['-c', '"$@" 1</dev/null', 'sh', ...command], { encoding: 'utf8' })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^Error: The output is incomplete: EBADF/),
  });
});

test('a sandbox that cannot start says why, and ends', async () => {
  const steward = cliIn({}, { TMPDIR: join(folderWith({}), 'missing') });
  expect(await steward('sandbox')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^Starting.*\nError: Cannot make a temporary folder: .* Set TMPDIR .*\n$/),
  });
});
