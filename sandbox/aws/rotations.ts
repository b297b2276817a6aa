import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Conditions } from './conditions.ts';
import type { LambdaFunction } from './lambda-function.ts';
import { CURRENT, PENDING, type Secret } from './secret.ts';

const STEPS = ['createSecret', 'setSecret', 'testSecret', 'finishSecret'];

/** AWS does not publish it. */
const ATTEMPTS = 3;

/** Drives rotation functions in the background, as Secrets Manager does. */
export class Rotations {
  readonly #now: () => Date;
  readonly #conditions: Conditions;
  readonly #running = new Map<string, Promise<void>>();
  readonly #stopping = new AbortController();

  constructor(now: () => Date, conditions: Conditions) {
    this.#now = now;
    this.#conditions = conditions;
    setMaxListeners(0, this.#stopping.signal);
  }

  /** Takes the pending `version` through the four steps. */
  rotate(secret: Secret, version: string, rotator: () => LambdaFunction): void {
    const replaced = secret.holderOf(CURRENT);
    const abandoned = (): boolean =>
      secret.metadata.DeletedDate !== undefined ||
      !secret.metadata.RotationEnabled ||
      secret.holderOf(PENDING) !== version ||
      ![replaced, version].includes(secret.holderOf(CURRENT));

    this.#start(secret, version, async () => {
      for (let attempt = 1; attempt <= ATTEMPTS && !abandoned(); attempt++) {
        if ((await runSteps(STEPS, secret, version, rotator())) && secret.holderOf(CURRENT) === version) {
          secret.metadata.LastRotatedDate = this.#now();
          return;
        }
        if (attempt < ATTEMPTS) await this.#pause(this.#conditions.retryDelay);
      }
    });
  }

  /** What `RotateImmediately: false` does: `testSecret` alone, on a version that is then dropped. */
  test(secret: Secret, version: string, rotator: () => LambdaFunction): void {
    this.#start(secret, version, async () => {
      await runSteps(['testSecret'], secret, version, rotator());
      if (secret.holderOf(PENDING) === version) secret.detach(PENDING);
    });
  }

  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running.values());
  }

  /** Drops the rotations that are waiting for their next attempt. */
  stop(): Promise<void> {
    this.#stopping.abort();
    return this.idle();
  }

  async #pause(ms: number): Promise<void> {
    if (ms > 0) await this.#conditions.clock.sleep(ms, this.#stopping.signal);
  }

  #start(secret: Secret, version: string, work: () => Promise<void>): void {
    const key = `${secret.identity.ARN} ${version}`;
    if (this.#running.has(key)) return;
    const running = this.#pause(this.#conditions.rotationDelay)
      .then(work)
      .catch((error: unknown) => {
        if (!this.#stopping.signal.aborted) throw error;
      });
    this.#running.set(
      key,
      running.finally(() => this.#running.delete(key)),
    );
  }
}

async function runSteps(
  steps: string[],
  secret: Secret,
  version: string,
  rotator: LambdaFunction,
): Promise<boolean> {
  const event = { SecretId: secret.identity.ARN, ClientRequestToken: version, RotationToken: randomUUID() };
  try {
    for (const Step of steps) await rotator.invoke({ ...event, Step });
    return true;
  } catch {
    return false; // As on AWS, the reason is only in the function's logs.
  }
}
