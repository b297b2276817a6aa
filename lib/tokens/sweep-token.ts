import type { Secret } from '../clients/aws/secrets.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { verifyCurrent } from './current.ts';
import { deliver, isUndelivered } from './delivery.ts';
import { needsRotation, stateOf, type Health } from './health.ts';
import { issuerOf, type ListedToken } from './issuers.ts';
import { versionDigest } from './marker.ts';
import { revocableTokens, revoke, type Revocation } from './revocation.ts';

/** A declared token with its secret, and every token that its cluster lists for that secret. */
export interface ObservedToken {
  readonly token: DeclaredToken;
  readonly secret: Secret;
  readonly listed: readonly ListedToken[];
}

/** The secret's value is read only when the listing leaves in doubt which token it holds. */
async function checkHealth(run: Run, { token, secret, listed }: ObservedToken): Promise<Health> {
  const version = versionDigest(secret.current);
  const [only, another] = listed.filter((one) => one.version === version);
  const found = only && !another ? { token: only } : await verifyCurrent(run, token, secret);
  if (typeof found === 'string') return { state: found };
  const grants = (await issuerOf(run, token.cluster, null)).grantsOf(token.spec);
  return { state: stateOf(token, grants, secret, found.token, run.clock.now()), current: found.token };
}

/** Repairs a token's deliveries, or else revokes its old tokens. Its state goes into `health` first, to outlast a failure. */
export async function sweepToken(
  run: Run,
  observed: ObservedToken,
  health: Map<string, Health>,
  dryRun: boolean,
): Promise<Revocation[]> {
  const { token, secret, listed } = observed;
  const found = await checkHealth(run, observed);
  health.set(token.id, found);
  const { state, current } = found;
  if (!current) return [];
  const { grace } = token.spec.rotation;
  const revocable = revocableTokens(listed, current, secret, { now: run.clock.now(), grace });
  if (revocable.length === 0 && token.spec.deliver.length === 0) return [];

  const verified = await verifyCurrent(run, token, secret);
  // When in doubt, nothing is revoked (T4).
  if (typeof verified === 'string') return [];
  if (verified.version !== secret.current || verified.token.accessor !== current.accessor) return [];

  const wasUndelivered = await (dryRun ? isUndelivered(run, token, verified) : deliver(run, token, verified));
  if (wasUndelivered) {
    if (!needsRotation(state)) health.set(token.id, { state: 'undelivered', current });
    // Jobs get until the next sweep to pick up a late delivery.
    return [];
  }
  const as = token.isCredential ? verified.value : undefined;
  return revoke(run, revocable, { key: token.key, as, dryRun });
}
