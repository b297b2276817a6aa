import { randomUUID } from 'node:crypto';
import { STALE_READ_PATIENCE, type Secret } from '../clients/aws/secrets.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { failureOf } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import { retry } from '../core/retry.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { deliveriesOf } from '../manifest/deliveries.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { inSecretsManager } from '../values/references.ts';
import { checkBeforeRotation, rotateThroughAws, rotationIsOff } from './aws-rotation.ts';
import { readCurrent } from './current.ts';
import { listMarked } from './issuers.ts';
import { containLeak } from './leak.ts';
import { missingLinksIn, type FindMissingLinks } from './links.ts';
import { mergeOutcomes, type Outcome } from './outcome.ts';
import { findOtherOwner, findRefusal } from './ownership.ts';
import { announceFailure, PendingVersion } from './pending-version.ts';
import { requireNotGivenUp, routineVersion } from './routine-version.ts';
import { secretOf } from './secret.ts';

/** Covers a Nomad create whose reply was lost, which the HTTP client must not repeat. */
const LOST_REPLY_PATIENCE = 5 * SECOND;

export interface RotateOptions {
  /** Make a secret that is missing. */
  readonly create?: boolean | undefined;
  /** Skip the grace. */
  readonly revokeOld?: boolean | undefined;
  /** Replace a value that is not Steward's (O1), or is another cluster's (O2). */
  readonly force?: boolean | undefined;
  /** For the sweep's function, whose role cannot write a value. */
  readonly throughAwsOnly?: boolean | undefined;
  /** Nobody asked for it, and no deployment waits for it. */
  readonly isRoutine?: boolean | undefined;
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

/** Runs a rotation in this process, all but its deliveries. Returns the version that is current after it. */
export async function rotateInProcess(
  run: Run,
  token: DeclaredToken,
  secret: Secret,
  force = false,
  version: string = randomUUID(),
): Promise<string> {
  const pending = new PendingVersion(run, token, secret, version);
  let step = 'createSecret';
  try {
    await pending.check(force ? () => Promise.resolve(undefined) : findRefusal);
    const stored = await retry(run, LOST_REPLY_PATIENCE, () => pending.create());
    step = 'testSecret';
    await pending.test(stored);
    step = 'finishSecret';
    await pending.publish(stored);
    pending.announce(stored);
    return version;
  } catch (error) {
    // A rotation that ran beside this one has done the job.
    const next = hasCode(error, 'superseded') && (await findNextVersion(run, secret));
    if (next) return next;
    announceFailure(run, token, secret.arn, step, error);
    throw error;
  }
}

interface Rotated {
  readonly version: string;
  /** The rotation function delivers what it rotates. */
  readonly byFunction: boolean;
}

async function rotate(
  run: Run,
  token: DeclaredToken,
  secret: Secret,
  options: RotateOptions,
  findMissing: FindMissingLinks,
): Promise<Rotated> {
  const { force, throughAwsOnly, revokeOld, isRoutine } = options;
  async function inProcess(): Promise<Rotated> {
    const version = isRoutine ? routineVersion(run, token, secret) : undefined;
    if (version) await requireNotGivenUp(run, token, secret, version);
    return { version: await rotateInProcess(run, token, secret, force, version), byFunction: false };
  }
  if (!secret.hasRotationFunction) {
    if (throughAwsOnly) throw rotationIsOff(token, secret);
    return inProcess();
  }
  const occasion = revokeOld ? 'leak' : isRoutine ? 'routine' : 'asked';
  // Secrets Manager never says why a rotation failed. A person's CLI may not reach the cluster, but a function does.
  // Unless someone waits for the answer, the cluster alone judges whether a policy or role exists.
  if (throughAwsOnly)
    await checkBeforeRotation(run, token, secret, occasion === 'asked' ? findMissing : undefined);
  // The function may be a database's own, and Steward's takes no --force. So the CLI does the steps or stops here.
  else if (await findOtherOwner(run, { token, secret, value: await readCurrent(run, secret) }))
    return inProcess();

  return { version: await rotateThroughAws(run, token, secret, occasion), byFunction: true };
}

const nameOf = ({ name }: Cluster): string => name;

/** Tokens that are rotated side by side. None waits for a delivery, or for a cluster that it does not use (O5, S2). */
class Rotations {
  readonly #run: Run;
  readonly #tokens: readonly DeclaredToken[];
  readonly #options: RotateOptions;
  /** One list serves all of a cluster's tokens. Whoever awaits it reports its failure. */
  readonly #list = memoize((cluster: Cluster) => {
    const listing = listMarked(this.#run, cluster, {});
    listing.catch(() => undefined);
    return listing;
  }, nameOf);
  readonly #linksIn = memoize((cluster: Cluster) => missingLinksIn(this.#run, cluster), nameOf);
  /** The rotation of each credential, by its secret. */
  readonly #credentials = new Map<string, Promise<Outcome>>();
  readonly #deliveries: Promise<Partial<Outcome>>[] = [];

  constructor(run: Run, tokens: readonly DeclaredToken[], options: RotateOptions) {
    this.#run = run;
    this.#tokens = tokens;
    this.#options = options;
  }

  async perform(): Promise<Outcome> {
    for (const token of this.#tokens.filter(({ isCredential }) => isCredential))
      this.#credentials.set(token.secret, this.#rotateEach([token]));
    const others = this.#tokens.filter(({ isCredential }) => !isCredential);
    const byCluster = [...groupBy(others, ({ cluster }) => cluster.name).values()].map(async (tokens) => {
      await this.#waitForCredentials(tokens.slice(0, 1).map(({ cluster }) => cluster));
      return this.#rotateEach(tokens);
    });
    const rotations = await Promise.all([...byCluster, ...this.#credentials.values()]);
    return mergeOutcomes([...rotations, ...(await Promise.all(this.#deliveries))]);
  }

  /** `revokeOld` takes away the credential that the run has been acting as. */
  async #waitForCredentials(clusters: readonly Cluster[]): Promise<void> {
    if (!this.#options.revokeOld) return;
    for (const { credential } of clusters)
      if (inSecretsManager(credential)) await this.#credentials.get(credential.secret);
  }

  async #rotateEach(tokens: readonly DeclaredToken[]): Promise<Outcome> {
    // A function only waits for Secrets Manager, and a slow rotation must not hold up the next.
    const concurrency = this.#options.throughAwsOnly ? Infinity : undefined;
    const rotateOne = (token: DeclaredToken): Promise<Outcome> => this.#rotateOne(token);
    return mergeOutcomes([await attemptEach(this.#run, tokens, subjectOfToken, rotateOne, concurrency)]);
  }

  async #rotateOne(token: DeclaredToken): Promise<Outcome> {
    const run = this.#run;
    const { create, revokeOld } = this.#options;
    const outcome = mergeOutcomes([]);
    const fail = (error: unknown): undefined =>
      void outcome.failures.push(failureOf(run.log, subjectOfToken(token), error));

    const secret = await secretOf(run, token, create && !token.isCredential).catch(fail);
    const listing = revokeOld ? this.#list(token.cluster) : undefined;
    const rotated =
      secret && (await rotate(run, token, secret, this.#options, this.#linksIn(token.cluster)).catch(fail));
    if (rotated) outcome.rotated.push(token.id);
    const contained =
      listing && (await containLeak(run, { token, secret, version: rotated?.version, listing }));

    // After a leak, the places hold a revoked token, so the run sees to them whoever rotated it.
    if (rotated && token.spec.deliver.length > 0 && (revokeOld || !rotated.byFunction))
      this.#deliveries.push(this.#deliver(token, new PendingVersion(run, token, secret, rotated.version)));
    return mergeOutcomes([outcome, contained ?? {}]);
  }

  async #deliver(token: DeclaredToken, version: PendingVersion): Promise<Partial<Outcome>> {
    const { manifest, log } = this.#run;
    try {
      await this.#waitForCredentials(deliveriesOf(manifest, token).flatMap(({ clusters }) => clusters));
      await version.deliver(await version.read());
      return {};
    } catch (error) {
      const failure = failureOf(log, subjectOfToken(token), error);
      return {
        failures: [{ ...failure, message: `${token.id} was rotated, and not delivered: ${failure.message}` }],
      };
    }
  }
}

/** Rotates tokens, and waits for each. */
export const rotateTokens = (
  run: Run,
  tokens: readonly DeclaredToken[],
  options: RotateOptions = {},
): Promise<Outcome> => new Rotations(run, tokens, options).perform();
