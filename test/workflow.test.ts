import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { findProgram } from '../sandbox/processes/programs.ts';

test.each(['.github/workflows/ci.yml', 'examples/github/steward.yml'])(
  'actionlint finds no fault in %s',
  async (file) => {
    const actionlint = await findProgram('actionlint');
    const result = spawnSync(actionlint, [file], { encoding: 'utf8' });
    expect(result).toMatchObject({ status: 0, stdout: '' });
  },
);
