import { isDeepStrictEqual } from 'node:util';
import {
  CURRENT,
  PENDING,
  STALE_READ_PATIENCE,
  type Secret,
  type SecretVersion,
} from '../../clients/aws/secrets.ts';
import { SECOND } from '../../core/clock.ts';
import type { ErrorCode } from '../../core/error-codes.ts';
import { codeOf, messageOf, StewardError } from '../../core/errors.ts';
import { poll } from '../../core/retry.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import type { DeclaredToken } from '../../manifest/declared-tokens.ts';
import { deliveryLinesOf } from '../../manifest/deliveries.ts';
import type { Run } from '../../run/run.ts';
import { encodeStoredToken, parseStoredToken, type StoredToken } from '../../values/stored-token.ts';
import { readCurrent, type VerifiedVersion } from '../current.ts';
import { deliver } from '../delivery.ts';
import { grantsOf, issuerOf, logInAsStored, revoke, tenancyOf } from '../issuers.ts';
import { markerFor, minterOf, readMarker } from '../marker.ts';
import { handMadeTokenIn, type FindRefusal } from '../ownership.ts';
import { PUBLISHING_LIMIT } from '../revocation-rules.ts';
import { adviceOnHandMadeToken } from '../survivors.ts';

/** The call that publishes a token may take this long, with its retries. */
const PUBLISHING_TIME = 30 * SECOND;
/** A lagging server may not know a new token yet, and an agent remembers that for 30 s. */
const REPLICATION_PATIENCE = 45 * SECOND;

/** A sweep takes a token for a stray once the limit is over, so the call that publishes it must end before that. */
export const mayPublish = (mintedAt: number, now: number): boolean =>
  now + PUBLISHING_TIME <= mintedAt + PUBLISHING_LIMIT;

const iso = (time: number): string => new Date(time).toISOString();

const subjectOf = ({ cluster, key }: DeclaredToken, secretArn: string) => ({
  cluster: cluster.name,
  token: key,
  secretArn,
});

const describeError = (error: unknown) => ({ code: codeOf(error), message: messageOf(error) });

/** One version of a secret on its way to becoming current. Each step can be repeated. */
export class PendingVersion {
  readonly #run: Run;
  readonly #token: DeclaredToken;
  readonly #secret: Secret;
  readonly #version: string;
  /** The value that this version replaces, once `check` has read it. */
  #replaced: Sensitive | undefined;

  constructor(run: Run, token: DeclaredToken, secret: Secret, version: string) {
    this.#run = run;
    this.#token = token;
    this.#secret = secret;
    this.#version = version;
  }

  /** Throws unless the secret's value may be replaced, and a token can be minted as declared. */
  async check(...guards: FindRefusal[]): Promise<void> {
    const [run, token, secret] = [this.#run, this.#token, this.#secret];
    const value = await readCurrent(run, secret);
    for (const findRefusal of guards) {
      const refusal = await findRefusal(run, { token, secret, value });
      if (refusal) throw refusal;
    }
    this.#replaced = value;
    if (token.isCredential && handMadeTokenIn(value)) run.log.warn(adviceOnHandMadeToken(token.cluster));
    await issuerOf(token.cluster).check(await run.connect(token.cluster), token.spec);
  }

  /** Mints a token and stores it as the pending version. One that is minted and never stored is left to the sweep. */
  async create(rotationToken?: Sensitive): Promise<StoredToken> {
    const run = this.#run;
    const secret = this.#secret;
    const { cluster, spec } = this.#token;
    const marker = markerFor(run.manifest.name, this.#token, secret, this.#version);
    const minted = await issuerOf(cluster).mint(await run.connect(cluster), spec, marker);
    const { accessor, createdAt, expiresAt } = minted.token;
    const stored: StoredToken = {
      format: 1,
      secret_id: minted.secret,
      accessor_id: accessor,
      address: cluster.address ?? '',
      expiration_time: expiresAt === undefined ? null : iso(expiresAt),
      create_time: iso(createdAt),
      replaces: secret.current ?? null,
      ...(cluster.type === 'nomad' ? { region: cluster.region } : tenancyOf(this.#token)),
      minted_by: this.#token.isCredential ? undefined : minterOf(run.manifest.name, this.#token),
      delivered_to: spec.deliver.length > 0 ? deliveryLinesOf(this.#token) : undefined,
    };
    // The first version of an empty secret becomes current as soon as it is put.
    if (!secret.current) await this.test(stored);

    const version = {
      arn: secret.arn,
      version: this.#version,
      value: encodeStoredToken(stored, this.#replaced),
    };
    if (await run.secrets.put(version, PENDING, rotationToken)) return stored;
    // An earlier attempt stored its own token, which a stale read hid from this one.
    const earlier = await this.read();
    if (earlier.accessor_id !== accessor) await revoke(run, cluster, minted.token);
    return earlier;
  }

  /** The token that this version holds. */
  async read(): Promise<StoredToken> {
    const { arn, name } = this.#secret;
    const found = await poll(this.#run, STALE_READ_PATIENCE, () =>
      this.#run.secrets.read(arn, this.#version),
    );
    const stored = found && parseStoredToken(found.value);
    if (stored) return stored;
    throw new StewardError('no-token', `Version ${this.#version} of ${name} holds no token`, {
      remedy: 'Rotate again.',
    });
  }

  /** Logs in as the new token, and checks that it has exactly the declared grants (T1). */
  async test(stored: StoredToken): Promise<VerifiedVersion> {
    await this.#requireFresh(stored);
    const token = await poll(this.#run, REPLICATION_PATIENCE, async () => {
      const self = await logInAsStored(this.#run, this.#token.cluster, stored);
      if (!self) await this.#requireUnbeaten(stored);
      return self && readMarker(self);
    });
    if (!token) return this.#abandon('is refused by the cluster');
    const declared = grantsOf(this.#token);
    if (!isDeepStrictEqual(token.grants, declared))
      return this.#abandon(`has (${token.grants.join(', ')}) where (${declared.join(', ')}) is declared`);
    return { arn: this.#secret.arn, version: this.#version, value: stored.secret_id, token };
  }

  /** Makes this version current, but only in place of the one that was current when it was minted. */
  async publish(stored: StoredToken): Promise<void> {
    await this.#requireFresh(stored);
    const move = { from: stored.replaces ?? undefined, to: this.#version };
    if (!(await this.#run.secrets.moveLabel(this.#secret.arn, CURRENT, move))) {
      await this.#abandon('lost to another write of the secret', 'superseded');
    }
  }

  /** Announces a token that is current. */
  announce({ accessor_id: accessorId, expiration_time: expirationTime }: StoredToken): void {
    const subject = subjectOf(this.#token, this.#secret.arn);
    const detail = { ...subject, versionId: this.#version, accessorId, expirationTime };
    this.#run.publish({ type: 'Token Rotated', detail });
  }

  /** The winner of a race may have revoked this token, which no wait brings back. */
  async #requireUnbeaten({ replaces }: StoredToken): Promise<void> {
    const secret = await this.#run.secrets.describe(this.#secret.arn);
    if (replaces && secret?.previous === replaces && secret.current !== this.#version)
      await this.#abandon('lost to another write of the secret', 'superseded');
  }

  async #requireFresh({ create_time }: StoredToken): Promise<void> {
    if (mayPublish(Date.parse(create_time), this.#run.secrets.now())) return;
    await this.#abandon("was minted about 10 minutes ago or more, if the cluster's clock agrees with AWS's");
  }

  /** A version cannot be rewritten, so this one gives up its label, which would block the next rotation. */
  async #abandon(reason: string, code: ErrorCode = 'abandoned'): Promise<never> {
    await this.#run.secrets.moveLabel(this.#secret.arn, PENDING, { from: this.#version });
    throw new StewardError(code, `The new token of ${this.#token.id} ${reason}, and was not published`, {
      remedy: 'The next rotation starts afresh.',
    });
  }
}

export function announceFailure(
  run: Run,
  token: DeclaredToken,
  secretArn: string,
  step: string,
  error: unknown,
): void {
  const detail = { ...subjectOf(token, secretArn), step, error: describeError(error) };
  run.publish({ type: 'Token Rotation Failed', detail });
}

/** Delivers a token that has just become current. */
export function deliverPublished(
  run: Run,
  token: DeclaredToken,
  version: SecretVersion,
  overwrite = false,
): Promise<void> {
  return deliver(run, token, version, overwrite).catch((error: unknown) => {
    const detail = { ...subjectOf(token, version.arn), error: describeError(error) };
    run.publish({ type: 'Token Delivery Failed', detail });
    throw error;
  });
}
