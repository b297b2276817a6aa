import { type ChildProcess, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setImmediate as nextTurn } from 'node:timers/promises';
import * as z from 'zod';
import { packagePath } from '../../lib/core/package-root.ts';
import { atExit } from '../processes/cleanup.ts';
import type { Environment } from '../processes/environment.ts';

/** What the runtime is sent for each invocation. */
export interface Invocation {
  readonly event: unknown;
  readonly arn: string;
  readonly requestId: string;
  readonly deadline: number;
}

const Outcome = z.object({
  result: z.unknown().optional(),
  error: z
    .object({ errorType: z.string(), errorMessage: z.string(), trace: z.array(z.string()).optional() })
    .optional(),
});

/** What it answers. */
export type Outcome = z.infer<typeof Outcome>;

export const failure = (errorType: string, errorMessage: string): Outcome => ({
  error: { errorType, errorMessage },
});

/** One execution environment: a process that serves one invocation at a time. */
export class LambdaProcess {
  readonly closed: Promise<void>;
  readonly kill: () => void;
  isBusy = false;
  readonly #child: ChildProcess;
  #settle: (outcome: Outcome) => void = () => undefined;

  constructor(node: string, directory: string, env: Environment, logs: string[]) {
    const child = spawn(node, [packagePath('dist', 'lambda-runtime.cjs')], {
      cwd: directory,
      env,
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.#child = child;
    this.kill = atExit(() => child.kill('SIGKILL'));
    for (const input of [child.stdout, child.stderr]) {
      if (input) createInterface({ input }).on('line', (line) => logs.push(line));
    }
    child.on('message', (message) => this.#settle(Outcome.parse(message)));
    child.on('error', ({ message }) => this.#settle(failure('Runtime.Unknown', message)));
    this.closed = new Promise((resolve) => {
      child.on('close', (code, signal) => {
        this.kill();
        this.#settle(
          failure('Runtime.ExitError', `Runtime exited with error: ${signal ?? `exit status ${code}`}`),
        );
        resolve();
      });
    });
  }

  get isIdle(): boolean {
    return !this.isBusy && this.#child.connected && !this.#child.killed;
  }

  async run(invocation: Omit<Invocation, 'deadline'>, timeoutSeconds: number): Promise<Outcome> {
    this.isBusy = true;
    const timer = setTimeout(() => {
      this.kill();
      this.#settle(failure('Sandbox.Timedout', `Task timed out after ${timeoutSeconds.toFixed(2)} seconds`));
    }, timeoutSeconds * 1000);
    try {
      const outcome = await new Promise<Outcome>((resolve) => {
        this.#settle = resolve;
        this.#child.send({
          ...invocation,
          deadline: Date.now() + timeoutSeconds * 1000,
        } satisfies Invocation);
      });
      await nextTurn(); // Lets the logs, which were written before the reply, be read before it too.
      return outcome;
    } finally {
      clearTimeout(timer);
      this.isBusy = false;
    }
  }
}
