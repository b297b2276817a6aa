import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { packagePath } from '../lib/core/package-root.ts';
import layers from '../scripts/lint/layers.js';
import { findTool } from './support/tools.ts';

test.each(['.github/workflows/ci.yml', '.github/workflows/audit.yml', 'examples/github/steward.yml'])(
  'actionlint finds no fault in %s',
  async (file) => {
    const actionlint = await findTool('actionlint');
    const result = spawnSync(actionlint, [file], { encoding: 'utf8' });
    expect(result).toMatchObject({ status: 0, stdout: '' });
  },
);

test.each([
  ['lib/manifest/loader', 0],
  ['lib/manifest', 1],
  ['functions', 1],
])('the linter finds, in an import of yaml by %s, %i faults', (folder, faults) => {
  const reports: unknown[] = [];
  const context = { filename: packagePath(folder, 'a.ts'), report: (one) => reports.push(one) };
  layers.rules.layers.create(context).ImportDeclaration?.({ source: { value: 'yaml' } });
  expect(reports).toHaveLength(faults);
});
