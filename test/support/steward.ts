import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { Run } from '../../lib/run/run.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';

/** A clock that is `ahead` of the real one, and whose sleeps pass at once. */
export function hastyClock(ahead = 0) {
  let offset = ahead;
  return {
    now: () => Date.now() + offset,
    async sleep(ms, signal) {
      offset += ms;
      await setTimeout(1);
      signal.throwIfAborted();
    },
  };
}

/** A run over a manifest, closed when the test ends. `aws` is anything with an `endpoint`. */
export function startRun(source, { aws, timeLimit = 100_000, ...options }: any = {}) {
  const logs: string[] = [];
  const run = new Run({
    manifest: loadManifest(source).manifest,
    log: { info: (line) => logs.push(line), warn: (line) => logs.push(line) },
    timeLimit,
    aws: aws && { endpoint: aws.endpoint, ...(aws.region && { region: aws.region }) },
    ...options,
  });
  onTestFinished(() => run.close());
  return Object.assign(run, { logs });
}

/** A folder that holds these files, until the test ends. What is not text or bytes is written as JSON. */
export function folderWith(files) {
  const folder = scratchFolder('test');
  onTestFinished(folder.remove);
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder.path, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(
      path,
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return folder.path;
}

/** The built CLI, bound to a folder of files. Unless `env` names an AWS endpoint, there is none to reach. */
export function cliIn(files, env = {}) {
  const cwd = folderWith(files);
  const nowhere = {
    AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
  };
  const options = { cwd, env: { ...cleanEnvironment(), ...nowhere, ...env }, maxBuffer: 2 ** 26 };
  /** Lines of progress, which are kept out of `stderr` because a slow machine has more of them. */
  const waits: string[] = [];
  const withoutWaits = (text: string) =>
    text.replaceAll(/^Waiting \d+s for .*\n/gm, (line) => (waits.push(line), ''));
  const steward = (...args: string[]) =>
    new Promise<{ status: number | null; stdout: string; stderr: string }>((resolve) => {
      const command = [packagePath('dist/cli/steward.js'), ...args];
      const child = execFile(process.execPath, command, options, (_error, stdout, stderr) =>
        resolve({ status: child.exitCode, stdout, stderr: withoutWaits(stderr) }),
      );
      child.stdin?.end();
    });
  return Object.assign(steward, { cwd, waits });
}
