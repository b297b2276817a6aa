import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { findProgram } from '../sandbox/processes/programs.ts';

test('actionlint finds no fault in the GitHub workflow', async () => {
  const actionlint = await findProgram('actionlint');
  const result = spawnSync(actionlint, ['.github/workflows/ci.yml'], { encoding: 'utf8' });
  expect(result).toMatchObject({ status: 0, stdout: '' });
});
