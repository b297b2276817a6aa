// The two ways to have a token rotated: as a person's CLI does, and as the sweep's function does.

import { randomUUID } from 'node:crypto';
import { STALE_READ_PATIENCE, type Secret } from '../../clients/aws/secrets.ts';
import { MAX_CONNECTIONS } from '../../clients/http/connection.ts';
import { SECOND } from '../../core/clock.ts';
import { hasCode } from '../../core/errors.ts';
import { memoize } from '../../core/memoize.ts';
import { poll, retry } from '../../core/retry.ts';
import { isUnscheduled, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import type { Run } from '../../run/run.ts';
import { readCurrent, type VerifiedVersion } from '../current.ts';
import { missingLinksIn, missingPolicy } from '../links.ts';
import { findOtherOwner, findRefusal, type FindRefusal } from '../ownership.ts';
import { rotateThroughAws, rotationIsOff, type Occasion } from './aws-rotation.ts';
import { foreignGrantFinder } from './foreign-grants.ts';
import { announceFailure, PendingVersion } from './pending-version.ts';
import { requireNotGivenUp, routineVersion } from './routine-version.ts';

/** Covers a Nomad create whose reply was lost, which the HTTP client must not repeat. */
const LOST_REPLY_PATIENCE = 5 * SECOND;

export interface Rotated {
  /** The version that is current after the rotation. */
  readonly version: string;
  /** Its token, if this process published it. Whoever publishes a token delivers it. */
  readonly published?: VerifiedVersion;
}

export interface Rotator {
  /** How many of a cluster's tokens it rotates at a time. */
  readonly concurrency: number;
  readonly findRefusal: FindRefusal;
  /** Not for a plan to ask, since its sync may yet adopt the object. */
  readonly findForeignGrant: FindRefusal;
  /** It replaces what is not Steward's, in a token's secret and in its places. */
  readonly overwrites?: boolean;
  rotate(run: Run, token: DeclaredToken, secret: Secret, occasion: Occasion): Promise<Rotated>;
}

/** The version that a rotation beside this one has made current, if any. */
const findNextVersion = (run: Run, secret: Secret): Promise<string | undefined> =>
  poll(run, STALE_READ_PATIENCE, async () => {
    const current = (await run.secrets.describe(secret.arn))?.current;
    return current !== secret.current && current;
  });

/** Does the steps of a rotation in this process, all but its deliveries. */
export async function rotateInProcess(
  run: Run,
  token: DeclaredToken,
  secret: Secret,
  rotator: Pick<Rotator, 'findRefusal' | 'findForeignGrant'>,
  version: string = randomUUID(),
): Promise<Rotated> {
  const pending = new PendingVersion(run, token, secret, version);
  let step = 'createSecret';
  try {
    await pending.check(rotator.findRefusal, rotator.findForeignGrant);
    const stored = await retry(run, LOST_REPLY_PATIENCE, () => pending.create());
    step = 'testSecret';
    const published = await pending.test(stored);
    step = 'finishSecret';
    await pending.publish(stored);
    pending.announce(stored);
    return { version, published };
  } catch (error) {
    // A rotation that ran beside this one has done the job.
    const next = hasCode(error, 'superseded') && (await findNextVersion(run, secret));
    if (next) return { version: next };
    announceFailure(run, token, secret.arn, step, error);
    throw error;
  }
}

async function rotateHere(
  run: Run,
  token: DeclaredToken,
  secret: Secret,
  occasion: Occasion,
  rotator: Rotator,
): Promise<Rotated> {
  const version = occasion === 'routine' ? routineVersion(run, token, secret) : undefined;
  if (version) await requireNotGivenUp(run, token, secret, version);
  return rotateInProcess(run, token, secret, rotator, version);
}

export const byCli = (overwrites = false): Rotator => ({
  concurrency: MAX_CONNECTIONS,
  overwrites,
  findRefusal: overwrites ? () => Promise.resolve(undefined) : findRefusal,
  findForeignGrant: foreignGrantFinder(),
  async rotate(run, token, secret, occasion) {
    // The secret's function may be a database's own, and Steward's overwrites nothing. Neither is started for a foreign value.
    const mayAskAws =
      secret.hasRotationFunction &&
      !overwrites &&
      !isUnscheduled(token) &&
      !(await findOtherOwner(run, { token, secret, value: await readCurrent(run, secret) }));
    if (mayAskAws) return { version: await rotateThroughAws(run, token, secret, occasion) };
    return rotateHere(run, token, secret, occasion, this);
  },
});

/** Its role can write no value but a credential's. Its manifest says where each cluster is, so it does not suspect another cluster. */
export function byFunction(): Rotator {
  const linksIn = memoize(missingLinksIn);
  return {
    // It only waits for Secrets Manager, and a slow rotation must not hold up the next.
    concurrency: Infinity,
    findRefusal: findOtherOwner,
    findForeignGrant: foreignGrantFinder(),
    async rotate(run, token, secret, occasion) {
      if (isUnscheduled(token)) return rotateHere(run, token, secret, occasion, this);
      if (!secret.hasRotationFunction) throw rotationIsOff(token, secret);
      // Secrets Manager never says why a rotation failed, so what would fail its first step is looked for here.
      try {
        await new PendingVersion(run, token, secret, randomUUID()).check(
          findOtherOwner,
          this.findForeignGrant,
        );
        const [missing] = occasion === 'asked' ? await linksIn(run)(token) : [];
        if (missing) throw missingPolicy(token, missing);
      } catch (error) {
        announceFailure(run, token, secret.arn, 'createSecret', error);
        throw error;
      }
      return { version: await rotateThroughAws(run, token, secret, occasion) };
    },
  };
}
