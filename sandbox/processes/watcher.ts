import { spawn } from 'node:child_process';
import { cleanEnvironment } from './environment.ts';

/** Its input ends when this process does, however that happens. A dying program may write one more file. */
const SCRIPT = `
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`;

export interface Watcher {
  /** The process group to end, or none once its id may become another's. */
  follow(group: number | undefined): void;
  dismiss(): void;
}

/** Ends a program and removes its folder if this process is killed, when no code of its own can run. */
export function startWatcher(folder: string): Watcher {
  const shell = spawn('/bin/sh', ['-c', SCRIPT, 'steward-watcher', folder], {
    env: cleanEnvironment(),
    stdio: ['pipe', 'ignore', 'ignore'],
    // Out of reach of a signal to our own group.
    detached: true,
  });
  shell.unref();
  // Every other ending is cleaned up without it.
  for (const emitter of [shell, shell.stdin]) emitter.on('error', () => undefined);
  return {
    follow: (group) => void shell.stdin.write(`${group ?? ''}\n`),
    dismiss: () => void shell.kill('SIGKILL'),
  };
}
