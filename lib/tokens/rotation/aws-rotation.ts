// How a rotation is started and awaited in Secrets Manager, which promises no latency and retries when it likes.

import { PENDING, type Secret } from '../../clients/aws/secrets.ts';
import { HOUR, MINUTE, SECOND } from '../../core/clock.ts';
import { hasCode, messageOf, StewardError } from '../../core/errors.ts';
import { whileWaiting } from '../../core/log.ts';
import type { DeclaredToken } from '../../manifest/declared-tokens.ts';
import type { Run } from '../../run/run.ts';
import { PUBLISHING_LIMIT } from '../revocation-rules.ts';
import { requireNotGivenUp, routineVersion } from './routine-version.ts';

/** A rotation that has not moved for this long is `stuck`. Until then its label is Secrets Manager's. */
const STUCK_AFTER = PUBLISHING_LIMIT;
/** One that has not moved for this long has probably failed, and is worth another attempt. */
const REATTEMPT_AFTER = 2 * MINUTE;
const SHORTEST_PAUSE = 50;
const LONGEST_PAUSE = 10 * SECOND;

/** `patience` is the longest wait for one rotation. After `stuckAfter`, an earlier one gives way. */
const OCCASIONS = {
  /** A sweep found it due. The next sweep looks again, and sweeps that waited long would pile up. */
  routine: { patience: 2 * MINUTE, stuckAfter: STUCK_AFTER },
  /** A person or a deployment waits for it. */
  asked: { patience: STUCK_AFTER, stuckAfter: STUCK_AFTER },
  leak: { patience: STUCK_AFTER, stuckAfter: MINUTE },
};

export type Occasion = keyof typeof OCCASIONS;

/** Describes a secret, less and less often, until `hasEnded` or the time `until`. Returns what it saw last. */
async function watch(
  run: Run,
  secret: Secret,
  until: number,
  hasEnded: (seen: Secret) => boolean,
): Promise<Secret> {
  const start = run.secrets.now();
  for (;;) {
    const seen = (await run.secrets.describe(secret.arn)) ?? secret;
    const now = run.secrets.now();
    if (hasEnded(seen) || now >= until) return seen;
    const pause = Math.min(SHORTEST_PAUSE + (now - start) / 2, LONGEST_PAUSE, until - now);
    await run.clock.sleep(pause, AbortSignal.any([run.signal, run.stopping]));
  }
}

/** Watches the pending rotation, which last moved at `movedAt`, until it ends or the time `until`. */
async function follow(run: Run, secret: Secret, movedAt: number, until: number): Promise<Secret> {
  const hasEnded = ({ current, pending }: Secret): boolean =>
    current !== secret.current || pending !== secret.pending;
  const seen = await watch(run, secret, Math.min(movedAt + REATTEMPT_AFTER, until), hasEnded);
  if (hasEnded(seen) || run.secrets.now() >= until) return seen;
  // While one is pending, this has Secrets Manager attempt that one again, and makes no version.
  if (seen.hasRotationFunction)
    await run.secrets.startRotation(secret.arn).catch((error: unknown) => run.log.warn(messageOf(error)));
  return watch(run, secret, until, hasEnded);
}

/** Waits for the pending rotation to end, and takes its label once it is stuck. Returns the secret as it then is. */
export async function settlePending(
  run: Run,
  secret: Secret,
  { patience, stuckAfter } = OCCASIONS.asked,
): Promise<Secret> {
  const now = run.secrets.now();
  const movedAt = Math.min(secret.changedAt, now);
  const stuckAt = movedAt + stuckAfter;
  const seen = await follow(run, secret, movedAt, Math.min(stuckAt, now + patience));
  if (!seen.pending || seen.pending !== secret.pending || run.secrets.now() < stuckAt) return seen;
  // A stranded AWSPENDING makes Secrets Manager refuse every new rotation, and every change of the schedule.
  await run.secrets.moveLabel(secret.arn, PENDING, { from: seen.pending });
  return { ...seen, pending: undefined };
}

const unfinished = ({ name }: Secret): StewardError =>
  new StewardError('rotation-failed', `Secrets Manager has not finished rotating ${name}`, {
    remedy:
      "The rotate-token function's log and its `Token Rotation Failed` event say why. If they say nothing, look at that function's Throttles, and raise the account's Lambda concurrency.",
  });

async function rotate(run: Run, token: DeclaredToken, secret: Secret, occasion: Occasion): Promise<Secret> {
  const { patience, stuckAfter } = OCCASIONS[occasion];
  const version = occasion === 'routine' ? routineVersion(run, token, secret) : undefined;
  const isRotated = ({ current }: Secret): boolean => current !== undefined && current !== secret.current;

  if (secret.pending) {
    const limits = { patience, stuckAfter: secret.pending === version ? Infinity : stuckAfter };
    const seen = await settlePending(run, secret, limits);
    if (isRotated(seen) || seen.pending === secret.pending) return seen;
  }
  if (version) await requireNotGivenUp(run, token, secret, version);

  await run.secrets.startRotation(secret.arn, version);
  const startedAt = run.secrets.now();
  // Labels say nothing yet: a stale read may not show the new one.
  const seen = await watch(run, secret, startedAt + REATTEMPT_AFTER, isRotated);
  return seen.pending && !isRotated(seen) ? follow(run, seen, startedAt, startedAt + patience) : seen;
}

/** Has Secrets Manager run the secret's rotation function. Returns the version that is current after it. */
export async function rotateThroughAws(
  run: Run,
  token: DeclaredToken,
  secret: Secret,
  occasion: Occasion,
): Promise<string> {
  const { current } = await whileWaiting(run.log, `Secrets Manager to rotate ${token.id}`, () =>
    rotate(run, token, secret, occasion),
  ).catch((error: unknown) => {
    throw hasCode(error, 'deadline') ? unfinished(secret) : error;
  });
  if (!current || current === secret.current) throw unfinished(secret);
  return current;
}

/** A deployment does not turn it on again, since CloudFormation sees no change in its template. */
export function rotationIsOff({ spec: { rotation } }: DeclaredToken, { name, arn }: Secret): StewardError {
  const rules = JSON.stringify({
    ScheduleExpression: rotation.schedule,
    Duration: `${rotation.window / HOUR}h`,
  });
  return new StewardError('rotation-off', `Rotation is turned off for ${name}`, {
    remedy: `Turn it on again: \`aws secretsmanager rotate-secret --secret-id ${arn} --rotation-rules '${rules}'\`.`,
  });
}
