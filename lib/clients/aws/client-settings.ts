import type { Readable } from 'node:stream';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { SECOND } from '../../core/clock.ts';

/** The SDK's own time limit ends with a reply's headers, so a body that stalls would be waited for without end. */
class WholeReplyHandler extends NodeHttpHandler {
  readonly #timeLimit: number;

  constructor(timeLimit: number) {
    super({ connectionTimeout: 3 * SECOND, requestTimeout: timeLimit, throwOnRequestTimeout: true });
    this.#timeLimit = timeLimit;
  }

  override async handle(
    ...request: Parameters<NodeHttpHandler['handle']>
  ): ReturnType<NodeHttpHandler['handle']> {
    const end = performance.now() + this.#timeLimit;
    const reply = await super.handle(...request);
    const body: Readable = reply.response.body;
    const late = new Error(`The reply was not complete after ${this.#timeLimit / SECOND}s`);
    late.name = 'TimeoutError';
    const limit = setTimeout(() => body.destroy(late), Math.max(0, end - performance.now())).unref();
    body.once('close', () => clearTimeout(limit));
    return reply;
  }
}

/**
 * For one client, and the calls that fetch its credentials. The SDK has no time limit by default, and its retries know
 * nothing of the run's deadline.
 */
export const clientSettings = (
  timeLimit = 10 * SECOND,
): { maxAttempts: number; requestHandler: NodeHttpHandler } => ({
  maxAttempts: 1,
  requestHandler: new WholeReplyHandler(timeLimit),
});
