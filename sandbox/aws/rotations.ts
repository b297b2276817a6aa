import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LambdaFunction } from './lambda-function.ts';
import { CURRENT, PENDING, type Secret } from './secret.ts';

const STEPS = ['createSecret', 'setSecret', 'testSecret', 'finishSecret'];

// AWS publishes neither figure.
const ATTEMPTS = 3;
const RETRY_DELAY_MS = 100;

/** Drives rotation functions in the background, as Secrets Manager does. */
export class Rotations {
  readonly #now: () => Date;
  readonly #running = new Map<string, Promise<void>>();

  constructor(now: () => Date) {
    this.#now = now;
  }

  /** Takes the pending `version` through the four steps. */
  rotate(secret: Secret, version: string, rotator: LambdaFunction): void {
    const replaced = secret.holderOf(CURRENT);
    const abandoned = (): boolean =>
      secret.metadata.DeletedDate !== undefined ||
      secret.holderOf(PENDING) !== version ||
      ![replaced, version].includes(secret.holderOf(CURRENT));

    this.#start(secret, version, async () => {
      for (let attempt = 1; attempt <= ATTEMPTS && !abandoned(); attempt++) {
        if ((await runSteps(STEPS, secret, version, rotator)) && secret.holderOf(CURRENT) === version) {
          secret.metadata.LastRotatedDate = this.#now();
          return;
        }
        await sleep(RETRY_DELAY_MS);
      }
    });
  }

  /** What `RotateImmediately: false` does: `testSecret` alone, on a version that is then dropped. */
  test(secret: Secret, version: string, rotator: LambdaFunction): void {
    this.#start(secret, version, async () => {
      await runSteps(['testSecret'], secret, version, rotator);
      if (secret.holderOf(PENDING) === version) secret.detach(PENDING);
    });
  }

  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running.values());
  }

  #start(secret: Secret, version: string, work: () => Promise<void>): void {
    const key = `${secret.identity.ARN} ${version}`;
    if (this.#running.has(key)) return;
    this.#running.set(
      key,
      work().finally(() => this.#running.delete(key)),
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
