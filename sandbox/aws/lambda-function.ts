import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { MINUTE } from '../../lib/core/clock.ts';
import { Semaphore } from '../../lib/core/semaphore.ts';
import { cleanEnvironment, type Environment } from '../processes/environment.ts';
import { AwsFault } from './fault.ts';
import { failure, LambdaProcess, type Outcome } from './lambda-process.ts';

const MAX_PROCESSES = 8;
/** AWS says "several minutes". */
const REACTIVATION_TIME = 3 * MINUTE;

/** What the functions of one account share. */
interface Account {
  readonly env: Environment;
  readonly concurrency: Semaphore;
  readonly now: () => Date;
}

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
  readonly #processSlots = new Semaphore(MAX_PROCESSES);
  readonly #account: Account;
  /** When it takes invocations again. An inactive function has no such time until something invokes it. */
  #activeAt: number | undefined = -Infinity;
  #stopped = false;

  constructor(arn: string, options: FunctionOptions, account: Account) {
    const { name, handler = 'index.handler', timeoutSeconds = 60, node = process.execPath } = options;
    const directory = resolve(options.directory);
    const environment = {
      ...cleanEnvironment(),
      ...account.env,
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
    this.#account = account;
    this.#timeoutSeconds = timeoutSeconds;
    this.#launch = () => new LambdaProcess(node, directory, environment, this.logs);
  }

  /** Gives the handler's result, or rejects with its error's name and message. */
  async invoke(event: unknown = {}): Promise<unknown> {
    const { result, error } = await this.run(event);
    if (error) throw Object.assign(new Error(error.errorMessage), { name: error.errorType });
    return result;
  }

  /** As `invoke`, with a failure as data. It waits for its turn, as an asynchronous invocation does. */
  async run(event: unknown): Promise<Outcome> {
    if (!this.#wake()) return failure('ResourceNotReadyException', 'The function is inactive.');
    return this.#processSlots.run(() => this.#account.concurrency.run(() => this.#serve(event)));
  }

  /** Throws what Lambda answers a synchronous caller, if the function cannot run now. */
  admit(): void {
    if (!this.#wake()) throw new AwsFault('ResourceNotReadyException', 'The function is inactive.', 502);
    if (this.#account.concurrency.isFull)
      throw new AwsFault('TooManyRequestsException', 'Rate Exceeded.', 429);
  }

  /** How many invocations it is serving. */
  get running(): number {
    return [...this.#processes].filter(({ isBusy }) => isBusy).length;
  }

  /** What Lambda does to a function in a VPC that was idle for 14 days. The next invocation fails, and wakes it. */
  deactivate(): void {
    this.#activeAt = undefined;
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

  /** Whether the function is active. */
  #wake(): boolean {
    const now = this.#account.now().getTime();
    this.#activeAt ??= now + REACTIVATION_TIME;
    return now >= this.#activeAt;
  }

  async #serve(event: unknown): Promise<Outcome> {
    if (this.#stopped) return failure('Sandbox.Stopped', 'The function was stopped.');
    const worker = [...this.#processes].find(({ isIdle }) => isIdle) ?? this.#coldStart();
    return worker.run({ event, arn: this.arn, requestId: randomUUID() }, this.#timeoutSeconds);
  }

  #coldStart(): LambdaProcess {
    const worker = this.#launch();
    this.#processes.add(worker);
    void worker.closed.then(() => this.#processes.delete(worker));
    return worker;
  }
}
