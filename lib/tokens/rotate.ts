import { randomUUID } from 'node:crypto';
import { PENDING, STALE_READ_PATIENCE, type Secret } from '../clients/aws/secrets.ts';
import { MINUTE, SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { PLACEHOLDER } from '../values/stored-token.ts';
import { announceFailure, Rotation } from './rotation.ts';

/** A cold start, and a new token's wait for a lagging server, fit in this. */
const ROTATION_TIME = MINUTE;
/** Covers a Nomad create whose reply was lost, which the HTTP client must not repeat. */
const LOST_REPLY_PATIENCE = 5 * SECOND;

/** A token's secret, which `create` makes if it is missing. */
export async function secretOf(run: Run, token: DeclaredToken, create = false): Promise<Secret> {
  const describe = async (): Promise<Secret> => {
    const secret = await run.secrets.describe(token.secret);
    if (secret && !secret.isDeleted) return secret;
    if (secret) {
      throw new StewardError('deleted-secret', `The secret ${token.secret} is scheduled for deletion`, {
        remedy: 'Restore it, or remove the token from the manifest.',
      });
    }
    throw new StewardError('missing-secret', `The secret ${token.secret} does not exist`, {
      remedy: `Deploy the manifest, or run \`steward rotate ${token.id} --create\`.`,
    });
  };
  const isMissing = (error: unknown): boolean => hasCode(error, 'missing-secret');
  return describe().catch(async (error: unknown) => {
    if (!create || !isMissing(error)) throw error;
    await run.secrets.create(token.secret, `The ${token.id} token, rotated by Steward`, PLACEHOLDER);
    return retry(run, STALE_READ_PATIENCE, describe, isMissing);
  });
}

/** Runs a rotation in this process. Returns the version that is current after it. */
export async function rotateHere(run: Run, token: DeclaredToken, secret: Secret): Promise<string> {
  const version = randomUUID();
  const rotation = new Rotation(run, token, secret, version);
  let step = 'createSecret';
  try {
    await rotation.check();
    const stored = await retry(run, LOST_REPLY_PATIENCE, () => rotation.create());
    step = 'testSecret';
    await rotation.test(stored);
    step = 'finishSecret';
    await rotation.publish(stored);
    await rotation.complete(stored);
    return version;
  } catch (error) {
    // A rotation that ran beside this one has done the job.
    const winner = hasCode(error, 'superseded') && (await successorOf(run, secret, STALE_READ_PATIENCE));
    if (winner) return winner;
    announceFailure(run, token, secret.arn, step, error);
    throw error;
  }
}

/** Waits for another version to become current, and given a `pending` one, only while that is pending. */
async function successorOf(
  run: Run,
  secret: Secret,
  patience: number,
  pending?: string,
): Promise<string | undefined> {
  const isUnchanged = (error: unknown): boolean => hasCode(error, 'unchanged');
  const describe = async (): Promise<string | undefined> => {
    const now = await run.secrets.describe(secret.arn);
    if (now?.current && now.current !== secret.current) return now.current;
    if (pending && now?.pending !== pending) return undefined;
    throw new StewardError('unchanged', `${secret.name} has not changed`);
  };
  return retry(run, patience, describe, isUnchanged).catch((error: unknown) =>
    isUnchanged(error) ? undefined : Promise.reject(error),
  );
}

/** Has Secrets Manager run the secret's rotation function. Returns the version that is current after it. */
export async function rotateThroughAws(run: Run, secret: Secret): Promise<string> {
  if (secret.pending) {
    const patience = secret.changedAt + ROTATION_TIME - run.clock.now();
    const winner = await successorOf(run, secret, patience, secret.pending);
    if (winner) return winner;
    // A stranded AWSPENDING makes Secrets Manager refuse every new rotation.
    await run.secrets.moveLabel(secret.arn, PENDING, { from: secret.pending });
  }
  await run.secrets.startRotation(secret.arn);
  const version = await successorOf(run, secret, ROTATION_TIME);
  if (version) return version;
  throw new StewardError('rotation-failed', `Secrets Manager has not finished rotating ${secret.name}`, {
    remedy: "The rotate-token function's log and its `Token Rotation Failed` event say why.",
  });
}
