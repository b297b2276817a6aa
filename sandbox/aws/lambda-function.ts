import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { cleanEnvironment, type Environment } from '../processes/environment.ts';
import { failure, LambdaProcess, type Outcome } from './lambda-process.ts';

const MAX_PROCESSES = 8;

export interface FunctionOptions {
  readonly name: string;
  /** Holds the bundled CommonJS handler. */
  readonly directory: string;
  /** @default 'index.handler' */
  readonly handler?: string;
  readonly environment?: Environment;
  /** @default 60 */
  readonly timeoutSeconds?: number;
  /** The path of the node program. The default is the one that runs now. */
  readonly node?: string;
}

/** Runs a handler as Lambda does: a process for each concurrent invocation, kept warm for the next. */
export class LambdaFunction {
  readonly arn: string;
  /** Every line that the function wrote to stdout or stderr. */
  readonly logs: string[] = [];
  readonly #launch: () => LambdaProcess;
  readonly #timeoutSeconds: number;
  readonly #processes = new Set<LambdaProcess>();
  readonly #busy = new Set<LambdaProcess>();
  readonly #queue: (() => void)[] = [];
  #stopped = false;

  constructor(arn: string, options: FunctionOptions, aws: Environment) {
    const { name, handler = 'index.handler', timeoutSeconds = 60, node = process.execPath } = options;
    const directory = resolve(options.directory);
    const environment = {
      ...cleanEnvironment(),
      ...aws,
      AWS_ACCESS_KEY_ID: name, // Shows as the caller of each call.
      AWS_LAMBDA_FUNCTION_NAME: name,
      AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: '256',
      AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand',
      LAMBDA_TASK_ROOT: directory,
      _HANDLER: handler,
      TZ: 'UTC',
      ...options.environment,
    };
    this.arn = arn;
    this.#timeoutSeconds = timeoutSeconds;
    this.#launch = () => new LambdaProcess(node, directory, environment, this.logs);
  }

  /** Gives the handler's result, or rejects with its error's name and message. */
  async invoke(event: unknown = {}): Promise<unknown> {
    const { result, error } = await this.run(event);
    if (error) throw Object.assign(new Error(error.errorMessage), { name: error.errorType });
    return result;
  }

  /** As `invoke`, with a failure as data. */
  async run(event: unknown): Promise<Outcome> {
    while (this.#busy.size >= MAX_PROCESSES) await new Promise<void>((wake) => this.#queue.push(wake));
    if (this.#stopped) return failure('Sandbox.Stopped', 'The function was stopped.');

    const worker = [...this.#processes].find((one) => one.alive && !this.#busy.has(one)) ?? this.#coldStart();
    this.#busy.add(worker);
    try {
      return await worker.run({ event, arn: this.arn, requestId: randomUUID() }, this.#timeoutSeconds);
    } finally {
      this.#busy.delete(worker);
      for (const wake of this.#queue.splice(0)) wake();
    }
  }

  /** A crash: what runs now fails, and the next invocation starts cold. */
  async kill(): Promise<void> {
    const workers = [...this.#processes];
    for (const worker of workers) worker.kill();
    await Promise.all(workers.map(({ closed }) => closed));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.kill();
  }

  #coldStart(): LambdaProcess {
    const worker = this.#launch();
    this.#processes.add(worker);
    void worker.closed.then(() => this.#processes.delete(worker));
    return worker;
  }
}
