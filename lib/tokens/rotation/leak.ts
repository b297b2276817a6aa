// `--revoke-old`: rotates tokens and ends their predecessors at once. It waits for no delivery, and no other cluster (O5).

import { secretNameOf } from '../../clients/aws/secret-arn.ts';
import type { Secret } from '../../clients/aws/secrets.ts';
import type { TokenEntry } from '../../clients/token-directory.ts';
import { failureOf, type Failure } from '../../core/failure.ts';
import { groupBy } from '../../core/group-by.ts';
import { memoize } from '../../core/memoize.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { subjectOfToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import { deliveriesOf } from '../../manifest/deliveries.ts';
import { makeStep } from '../../reconcile/apply.ts';
import { mergePlans } from '../../reconcile/plan.ts';
import { resultOf, type Result } from '../../reconcile/result.ts';
import type { Run } from '../../run/run.ts';
import { inSecretsManager } from '../../values/references.ts';
import { verifyPublished, type VerifiedVersion } from '../current.ts';
import { classOf, directoryOf } from '../directory.ts';
import { listMarked, logInAs } from '../issuers.ts';
import { isNamedIn } from '../ownership.ts';
import { revokeWithoutGrace } from '../revocation.ts';
import { stepOf, type TokenStep } from '../step.ts';
import { findSurvivors, type Leak, type Listing } from './leak-survivors.ts';
import { Rotations, type RotateOptions } from './rotate.ts';
import type { Rotated } from './rotators.ts';

type LeakResult = Result<TokenStep, never>;

const REFUSALS = new Set<string | undefined>(['foreign-secret', 'shared-secret']);

interface Contained {
  readonly result: LeakResult;
  /** The new token, if there is one. */
  readonly successor?: VerifiedVersion | undefined;
}

async function list(run: Run, cluster: Cluster): Promise<Listing> {
  const others = new Set<string>();
  const [marked, self] = await Promise.all([listMarked(run, cluster, {}, { others }), logInAs(run, cluster)]);
  const listHandMade = async (): Promise<TokenEntry[]> =>
    (await directoryOf(run, cluster)).list((token) =>
      // A leaked credential can read an issued token, and forge its marker.
      ['hand-made', 'issued'].includes(classOf(run, token)) ? token : undefined,
    );
  let listing: Promise<TokenEntry[]> | undefined;
  const handMade = (): Promise<TokenEntry[]> => (listing ??= listHandMade());
  const isNamed = isNamedIn(run.manifest);
  return {
    bySecretName: groupBy(marked, ({ secret }) => secret.name),
    unnamed: marked.filter((one) => !isNamed(one)),
    others,
    inUse: self?.accessor,
    handMade,
  };
}

class Leaks {
  readonly #run: Run;
  readonly #rotations: Rotations;
  readonly #credentials: readonly DeclaredToken[];
  /** One list serves all of a cluster's tokens. */
  readonly #listing = memoize(
    (cluster: Cluster) => list(this.#run, cluster),
    ({ name }) => name,
  );
  readonly #containOnce = memoize(async (token: DeclaredToken) => {
    if (!token.isCredential) await this.#credentialsOf([token.cluster]);
    return this.#rotations.inTurn(token, () => this.#contain(token));
  });

  constructor(run: Run, tokens: readonly DeclaredToken[], options: RotateOptions) {
    this.#run = run;
    this.#rotations = new Rotations(options);
    this.#credentials = tokens.filter(({ isCredential }) => isCredential);
  }

  /** The token's places now hold one that is revoked, so this run delivers to them whoever rotated it. */
  async close(token: DeclaredToken): Promise<LeakResult> {
    const { result, successor } = await this.#containOnce(token);
    if (!successor) return result;
    await this.#credentialsOf(deliveriesOf(this.#run.manifest, token).flatMap(({ clusters }) => clusters));
    const failures = await this.#rotations.deliver(this.#run, token, successor).then(
      () => [],
      (error: unknown) => [this.#failure(token, error)],
    );
    return mergePlans([result, { failures }]);
  }

  /** Waits for those that are being replaced, since the run has been acting as them. */
  async #credentialsOf(clusters: readonly Cluster[]): Promise<void> {
    const secrets = clusters.map(({ credential }) => inSecretsManager(credential) && credential.secret);
    await Promise.all(
      this.#credentials.filter(({ secret }) => secrets.includes(secret)).map(this.#containOnce),
    );
  }

  async #contain(token: DeclaredToken): Promise<Contained> {
    const run = this.#run;
    let secret: Secret | undefined;
    let rotated: Rotated | undefined;
    const step = stepOf(token, {}, async () => {
      secret = await this.#rotations.secretOf(run, token);
      rotated = await this.#rotations.options.rotator.rotate(run, token, secret, 'leak');
    });
    if (run.stopping.aborted) return { result: mergePlans([{ steps: [{ ...step, outcome: 'cancelled' }] }]) };

    const failures: Failure[] = [];
    const fail = (error: unknown): undefined => void failures.push(this.#failure(token, error));
    const [rotation, listing] = await Promise.all([
      makeStep(run, { ...step, rotates: { token } }),
      this.#listing(token.cluster).catch(fail),
    ]);
    const successor = rotated && (await this.#successorOf(token, rotated).catch(fail));
    const leak: Leak = { token, secret, version: rotated?.version, listing };
    const revocations = successor ? await this.#revokeEarlier(leak, successor) : [];

    const result = resultOf<TokenStep, never>(mergePlans([{ failures }]), [rotation, ...revocations]);
    // What a refused secret holds is someone else's, and no leak of this token.
    if (REFUSALS.has(rotation.failure?.code)) return { result };
    return { successor, result: mergePlans([result, await findSurvivors(run, leak, result)]) };
  }

  async #successorOf(token: DeclaredToken, { version, published }: Rotated): Promise<VerifiedVersion> {
    return published ?? (await verifyPublished(this.#run, token, version)).verified;
  }

  async #revokeEarlier(
    { token, secret, listing }: Leak,
    verified: VerifiedVersion,
  ): Promise<LeakResult['steps']> {
    const rotatedSecret = {
      previous: secret?.current,
      pending: undefined,
      changedAt: verified.token.createdAt,
    };
    // A person may have made one of them the credential (T6).
    const listed = listing?.bySecretName
      .get(secretNameOf(verified.arn))
      ?.filter(({ accessor }) => token.isCredential || accessor !== listing.inUse);
    const steps = revokeWithoutGrace(this.#run, token, { secret: rotatedSecret, verified }, listed ?? []);
    const made = await Promise.all(steps.map((step) => makeStep(this.#run, step)));
    if (token.isCredential) this.#run.references.forget();
    return made;
  }

  #failure(token: DeclaredToken, error: unknown): Failure {
    return failureOf(this.#run.log, subjectOfToken(token), error);
  }
}

export async function closeLeaks(
  run: Run,
  tokens: readonly DeclaredToken[],
  options: RotateOptions,
): Promise<LeakResult> {
  const leaks = new Leaks(run, tokens, options);
  const advance = run.log.progress?.(tokens.length);
  return mergePlans(await Promise.all(tokens.map((token) => leaks.close(token).finally(advance))));
}
