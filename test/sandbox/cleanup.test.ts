import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { processTree, runningProcesses } from '../../sandbox/processes/process-tree.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';

test.for(['stop', 'crash', 'SIGINT'] as const)('%s leaves no process and no folder', async (ending) => {
  const temporary = scratchFolder('test');
  const child = spawn(process.execPath, ['--import', 'tsx', join(import.meta.dirname, 'busy-cluster.ts')], {
    env: { ...process.env, TMPDIR: temporary.path, TSX_DISABLE_CACHE: '1' },
  });
  onTestFinished(() => {
    child.kill();
    temporary.remove();
  });
  const family = () => processTree(runningProcesses().filter(({ pid }) => pid === child.pid));

  // The restart orphans the task and its executor, so they are noted before it.
  await once(child.stdout, 'data');
  const started = family();
  expect(started.length).toBeGreaterThanOrEqual(5);
  child.stdin.write('restart');
  await once(child.stdout, 'data');
  started.push(...family());

  if (ending === 'SIGINT') child.kill(ending);
  else child.stdin.end(ending);
  const [code, signal] = await once(child, 'exit');

  expect(signal ?? code).toBe({ stop: 0, crash: 1, SIGINT: 'SIGINT' }[ending]);
  expect(readdirSync(temporary.path).filter((name) => name.startsWith('steward-'))).toEqual([]);
  await expect.poll(() => processTree(started), { timeout: 5000 }).toEqual([]);
});
