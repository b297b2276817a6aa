import type { Secret } from '../clients/aws/secrets.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { proveCurrent } from './current.ts';
import { deliver, isUndelivered } from './delivery.ts';
import { stateOf, type State } from './health.ts';
import { issuerOf, type ListedToken } from './issuers.ts';
import { versionDigest, type MarkedToken } from './marker.ts';
import { revoke, spentTokens, type Revocation } from './revocation.ts';

/** A declared token with its secret, and all that its cluster holds for that secret. */
export interface Holding {
  readonly token: DeclaredToken;
  readonly secret: Secret;
  readonly listed: readonly ListedToken[];
}

export interface Finding {
  readonly state: State;
  readonly current?: MarkedToken;
}

/** Finds a token's state. The value is read only when the list leaves in doubt which token it holds. */
export async function examine(run: Run, { token, secret, listed }: Holding): Promise<Finding> {
  const version = versionDigest(secret.current);
  const [only, twin] = listed.filter((one) => one.version === version);
  const found = only && !twin ? { token: only } : await proveCurrent(run, token, secret);
  if (typeof found === 'string') return { state: found };
  const grants = (await issuerOf(run, token.cluster, null)).grantsOf(token.spec);
  return { state: stateOf(token, grants, secret, found.token, run.clock.now()), current: found.token };
}

/** Repairs a token's deliveries, or else revokes its spent predecessors. */
export async function tend(
  run: Run,
  { token, secret, listed }: Holding,
  current: MarkedToken,
  dryRun: boolean,
): Promise<{ wasUndelivered: boolean; revoked: Revocation[] }> {
  const nothing = { wasUndelivered: false, revoked: [] };
  const spent = spentTokens(listed, current, secret, {
    now: run.clock.now(),
    grace: token.spec.rotation.grace,
  });
  if (spent.length === 0 && token.spec.deliver.length === 0) return nothing;

  const proven = await proveCurrent(run, token, secret);
  // When in doubt, nothing is revoked (T4).
  if (
    typeof proven === 'string' ||
    proven.version !== secret.current ||
    proven.token.accessor !== current.accessor
  ) {
    return nothing;
  }
  // Jobs get until the next sweep to pick up a late delivery.
  if (await (dryRun ? isUndelivered : deliver)(run, token, proven))
    return { ...nothing, wasUndelivered: true };
  const as = token.isCredential ? proven.value : undefined;
  return { ...nothing, revoked: await revoke(run, spent, { key: token.key, as, dryRun }) };
}
