import type { Secret, SecretVersion } from '../../clients/aws/secrets.ts';
import { codeOf, messageOf } from '../../core/errors.ts';
import { memoize } from '../../core/memoize.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { DeclaredToken } from '../../manifest/declared-tokens.ts';
import { PartialWrite } from '../../reconcile/apply.ts';
import { mergePlans, type Change, type Plan } from '../../reconcile/plan.ts';
import type { Run } from '../../run/run.ts';
import { ensureSecret, secretOf } from '../secret.ts';
import { stepOf, type TokenStep } from '../step.ts';
import type { Occasion } from './aws-rotation.ts';
import { deliverPublished } from './pending-version.ts';
import type { Rotator } from './rotators.ts';

export interface RotateOptions {
  readonly rotator: Rotator;
  /** Make a secret that is missing. Only `init` makes a credential's. */
  readonly create?: boolean | undefined;
  /** Whether the manifest is not the deployed one, whose places may be others. It is asked only before a delivery. */
  readonly isStale?: Promise<boolean> | undefined;
}

/** Rotations that go on side by side. None waits for a delivery, or for another cluster (S2). */
export class Rotations {
  readonly options: RotateOptions;
  readonly #turnsIn = memoize((_cluster: string) => new Semaphore(this.options.rotator.concurrency));

  constructor(options: RotateOptions) {
    this.options = options;
  }

  makesSecretOf({ isCredential }: DeclaredToken): boolean {
    return this.options.create === true && !isCredential;
  }

  secretOf(run: Run, token: DeclaredToken): Promise<Secret> {
    return this.makesSecretOf(token) ? ensureSecret(run, token) : secretOf(run, token);
  }

  inTurn<T>({ cluster }: DeclaredToken, work: () => Promise<T>): Promise<T> {
    return this.#turnsIn(cluster.name).run(work);
  }

  /** Rotates a token, and delivers the new one. */
  step(token: DeclaredToken, change: Partial<Change>, occasion: Occasion): TokenStep {
    const step = stepOf(token, change, async (run) => {
      const { published } = await this.inTurn(token, async () => {
        run.stopping.throwIfAborted();
        return this.options.rotator.rotate(run, token, await this.secretOf(run, token), occasion);
      });
      if (published) await this.deliver(run, token, published);
    });
    return { ...step, rotates: { token } };
  }

  /** The rotation stands even if this fails. */
  async deliver(run: Run, token: DeclaredToken, version: SecretVersion): Promise<void> {
    if (token.spec.deliver.length === 0 || (await this.options.isStale)) return;
    await deliverPublished(run, token, version, this.options.rotator.overwrites).catch((error: unknown) => {
      throw new PartialWrite(
        codeOf(error),
        `${token.id} was rotated, and not delivered: ${messageOf(error)}`,
      );
    });
  }
}

/** The plan that rotates these tokens, whatever their state. */
export function planRotations(
  tokens: readonly DeclaredToken[],
  options: RotateOptions,
): Plan<TokenStep, never> {
  const rotations = new Rotations(options);
  return mergePlans([{ steps: tokens.map((token) => rotations.step(token, {}, 'asked')) }]);
}
