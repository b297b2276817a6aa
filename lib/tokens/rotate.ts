import { randomUUID } from 'node:crypto';
import { STALE_READ_PATIENCE, type Secret } from '../clients/aws/secrets.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import { retry } from '../core/retry.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { checkBeforeRotation, rotateThroughAws, rotationIsOff } from './aws-rotation.ts';
import { verifyPublished } from './current.ts';
import { takeInventory } from './inventory.ts';
import { announceFailure, PendingVersion } from './pending-version.ts';
import { revokeOlder, type Revocation } from './revocation.ts';
import { secretOf } from './secret.ts';

/** Covers a Nomad create whose reply was lost, which the HTTP client must not repeat. */
const LOST_REPLY_PATIENCE = 5 * SECOND;

export interface RotateOptions {
  /** Make a secret that is missing. */
  readonly create?: boolean | undefined;
  /** Skip the grace. */
  readonly revokeOld?: boolean | undefined;
  /** For the sweep's function, whose role cannot write a value. */
  readonly throughAwsOnly?: boolean | undefined;
  /** Nobody asked for it, and no deployment waits for it. */
  readonly isRoutine?: boolean | undefined;
}

export interface RotateSummary {
  readonly rotated: string[];
  readonly revoked: Revocation[];
  readonly failures: Failure[];
}

/** The version that a rotation beside this one has made current, if any. */
function findNextVersion(run: Run, secret: Secret): Promise<string | undefined> {
  const isUnchanged = (error: unknown): boolean => hasCode(error, 'unchanged');
  const describe = async (): Promise<string> => {
    const now = await run.secrets.describe(secret.arn);
    if (now?.current && now.current !== secret.current) return now.current;
    throw new StewardError('unchanged', `${secret.name} has not changed`);
  };
  return retry(run, STALE_READ_PATIENCE, describe, isUnchanged).catch((error: unknown) =>
    isUnchanged(error) ? undefined : Promise.reject(error),
  );
}

/** Runs a rotation in this process. Returns the version that is current after it. */
export async function rotateInProcess(run: Run, token: DeclaredToken, secret: Secret): Promise<string> {
  const version = randomUUID();
  const pending = new PendingVersion(run, token, secret, version);
  let step = 'createSecret';
  try {
    await pending.check();
    const stored = await retry(run, LOST_REPLY_PATIENCE, () => pending.create());
    step = 'testSecret';
    await pending.test(stored);
    step = 'finishSecret';
    await pending.publish(stored);
    await pending.complete(stored);
    return version;
  } catch (error) {
    // A rotation that ran beside this one has done the job.
    const next = hasCode(error, 'superseded') && (await findNextVersion(run, secret));
    if (next) return next;
    announceFailure(run, token, secret.arn, step, error);
    throw error;
  }
}

async function rotate(
  run: Run,
  token: DeclaredToken,
  { create, throughAwsOnly, revokeOld, isRoutine }: RotateOptions,
): Promise<string> {
  const secret = await secretOf(run, token, create && !token.isCredential);
  if (!secret.hasRotationFunction) {
    if (throughAwsOnly) throw rotationIsOff(token, secret);
    return rotateInProcess(run, token, secret);
  }
  // Secrets Manager never says why a rotation failed. A person's CLI may not reach the cluster, but a function does.
  if (throughAwsOnly) await checkBeforeRotation(run, token, secret);
  return rotateThroughAws(run, token, secret, revokeOld ? 'leak' : isRoutine ? 'routine' : 'asked');
}

async function revokeWithoutGrace(
  run: Run,
  rotations: readonly { token: DeclaredToken; version: string }[],
): Promise<Omit<RotateSummary, 'rotated'>> {
  const inventory = await takeInventory(
    run,
    [],
    rotations.map(({ token }) => token),
  );
  const { results, failures } = await attemptEach(
    run,
    rotations.filter(({ token }) => inventory.covers(token)),
    ({ token }) => subjectOfToken(token),
    async ({ token, version }) => {
      const current = await verifyPublished(run, token, version);
      return revokeOlder(run, token, current, inventory.bySecretName.get(current.secret.name) ?? []);
    },
  );
  return { revoked: results.flat(), failures: [...inventory.failures, ...failures] };
}

/** Rotates tokens side by side, and waits for each. */
export async function rotateTokens(
  run: Run,
  tokens: readonly DeclaredToken[],
  options: RotateOptions = {},
): Promise<RotateSummary> {
  const summary: RotateSummary = { rotated: [], revoked: [], failures: [] };
  let done = 0;
  // Credentials go last: this run acts as the old ones, which `revokeOld` takes away.
  for (const isCredential of [false, true]) {
    const { results, failures } = await attemptEach(
      run,
      tokens.filter((token) => token.isCredential === isCredential),
      subjectOfToken,
      async (token) => {
        const version = await rotate(run, token, options).finally(() =>
          run.log.progress?.('Rotating', ++done, tokens.length),
        );
        return { token, version };
      },
    );
    const revocations = await revokeWithoutGrace(run, options.revokeOld ? results : []);
    summary.rotated.push(...results.map(({ token }) => token.id));
    summary.revoked.push(...revocations.revoked);
    summary.failures.push(...failures, ...revocations.failures);
  }
  return summary;
}
