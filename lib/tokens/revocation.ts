import * as z from 'zod';
import { outgoingEvents } from '../../events/outgoing.ts';
import { accountRegionOf, secretNameOf } from '../clients/aws/secret-arn.ts';
import { PREVIOUS, type Secret } from '../clients/aws/secrets.ts';
import { MINUTE } from '../core/clock.ts';
import { StewardError } from '../core/errors.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import type { VerifiedVersion } from './current.ts';
import { issuerOf, type ListedToken } from './issuers.ts';
import { versionDigest, type MarkedToken } from './marker.ts';
import { PUBLISHING_LIMIT } from './pending-version.ts';

/** The margin allows for clocks that disagree and for stale reads. */
export const ABANDONED_AFTER = PUBLISHING_LIMIT + 5 * MINUTE;

export const revocationSchema = outgoingEvents['Token Revoked'];
export type Revocation = z.output<typeof revocationSchema>;

export interface RevocableToken {
  readonly token: ListedToken;
  readonly reason: Revocation['reason'];
}

/** Whether a token was minted for this secret, or for a deleted one of the same name (T4). */
export const belongsTo = ({ arn }: { readonly arn: string }, { secret }: MarkedToken): boolean =>
  secret.name === secretNameOf(arn) && secret.accountRegion === accountRegionOf(arn);

/**
 * The latest time at which a token can have become current. A secret tells only of its last change, which may be a tag's.
 * But a rotation publishes a token soon after its minting or never, so later changes do not count (O7).
 */
function currentSince({ createdAt, replaces }: MarkedToken, { changedAt, labels }: Secret): number {
  const wasMovedByHand = versionDigest(labels.get(PREVIOUS)) !== replaces;
  const latest = wasMovedByHand ? Infinity : createdAt + PUBLISHING_LIMIT;
  return Math.min(Math.max(changedAt, createdAt), latest);
}

/** The newest of the current token's predecessors that has been published for a whole grace. */
function longPublished(
  tokens: readonly MarkedToken[],
  current: MarkedToken,
  since: number,
): MarkedToken | undefined {
  // Of two tokens that were minted for one version, the later one counts.
  const newestFirst = tokens.toSorted((a, b) => b.createdAt - a.createdAt);
  let version = current.replaces;
  for (const token of newestFirst) {
    if (token.version !== version) continue;
    if (token.createdAt + PUBLISHING_LIMIT <= since) return token;
    version = token.replaces;
  }
  return undefined;
}

/**
 * Which of a secret's tokens nobody can need any more. A version is published only in place of the one that it was
 * minted to replace, and only soon after, so what this picks cannot become current, however stale `secret` is.
 */
export function revocableTokens(
  tokens: readonly ListedToken[],
  current: MarkedToken,
  secret: Secret,
  clock: { now: number; grace: number },
): RevocableToken[] {
  const isGraceOver = clock.now - currentSince(current, secret) >= clock.grace;
  // Or rotations that follow each other within a grace would keep every old token alive.
  const settled = longPublished(tokens, current, clock.now - clock.grace);
  const previous = versionDigest(secret.labels.get(PREVIOUS));
  const pending = versionDigest(secret.pending);

  function reasonFor({
    accessor,
    version,
    replaces,
    createdAt,
  }: MarkedToken): RevocableToken['reason'] | undefined {
    if (accessor === current.accessor) return undefined;
    if (version === current.version) return 'stray';
    if (settled && createdAt < settled.createdAt && version !== settled.version && version !== previous)
      return 'replaced';
    const isOlder = createdAt < current.createdAt && replaces !== current.version;
    if (version === previous || isOlder || replaces === current.replaces)
      return isGraceOver ? 'replaced' : undefined;
    return version !== pending && clock.now - createdAt > ABANDONED_AFTER ? 'stray' : undefined;
  }

  return tokens.flatMap((token) => {
    const reason = reasonFor(token);
    return reason ? [{ token, reason }] : [];
  });
}

export interface RevokeOptions {
  /** The token's key in the manifest. */
  readonly key?: string;
  /** A token to act as, in place of the cluster's credential. */
  readonly as?: Sensitive | undefined;
  readonly dryRun?: boolean | undefined;
}

export async function revoke(
  run: Run,
  revocable: readonly RevocableToken[],
  { key, as, dryRun }: RevokeOptions,
): Promise<Revocation[]> {
  const revoked: Revocation[] = [];
  for (const { token, reason } of revocable) {
    const issuer = await issuerOf(run, token.cluster, as);
    // Consul answers a dead caller as if the token were already gone.
    const self = await issuer.self();
    if (!self) {
      throw new StewardError('denied', `${token.cluster.name} refuses its credential`, {
        remedy: 'Run `steward init`.',
      });
    }
    // A person may have made it the credential (T6).
    if (self.accessor === token.accessor) continue;
    const detail = {
      cluster: token.cluster.name,
      token: key,
      secretArn: token.secret.arn,
      accessorId: token.accessor,
      reason,
    };
    if (!dryRun) {
      await issuer.revoke(token);
      run.publish({ type: 'Token Revoked', detail });
    }
    revoked.push(detail);
  }
  return revoked;
}

/** Revokes all of `listed` that came before the current token with no grace, as after a leak. */
export function revokeOlder(
  run: Run,
  token: DeclaredToken,
  { secret, verified }: { secret: Secret; verified: VerifiedVersion },
  listed: readonly ListedToken[],
): Promise<Revocation[]> {
  const own = listed.filter((one) => belongsTo(secret, one));
  const revocable = revocableTokens(own, verified.token, secret, {
    now: run.secrets.now(),
    grace: -Infinity,
  });
  return revoke(run, revocable, { key: token.key, as: token.isCredential ? verified.value : undefined });
}
