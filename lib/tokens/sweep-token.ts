import type { Secret } from '../clients/aws/secrets.ts';
import { failureOf } from '../core/failure.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { parseStoredToken } from '../values/stored-token.ts';
import { readCurrent, verifyCurrent } from './current.ts';
import { deliver, undeliveredPlaces } from './delivery.ts';
import { needsRotation, stateOf, type Health } from './health.ts';
import { logInAs, type ListedToken } from './issuers.ts';
import type { FindMissingLinks } from './links.ts';
import { readMarker, settingsDigest, versionDigest, type MarkedToken } from './marker.ts';
import type { Outcome } from './outcome.ts';
import { findOtherOwner, findRefusal, handMadeTokenIn, warnOfLostKeys } from './ownership.ts';
import { revocableTokens, revoke, type RevocableToken } from './revocation.ts';
import type { RotateOptions } from './rotate.ts';
import { warnOfSurvivors } from './survivors.ts';

/** A declared token with its secret, and every token that its cluster lists for that secret. */
export interface ObservedToken {
  readonly token: DeclaredToken;
  readonly secret: Secret;
  readonly listed: readonly ListedToken[];
}

export interface ExaminedToken extends ObservedToken, Partial<Outcome> {
  /** A repair of its deliveries may change it. */
  health: Health;
}

/** For a secret that holds no working token of Steward's: whether a rotation may replace what it does hold. */
async function examineValue(
  run: Run,
  observed: ObservedToken,
  state: 'dead' | 'unrotated',
  { force, throughAwsOnly }: RotateOptions,
): Promise<ExaminedToken> {
  const { token, secret } = observed;
  const value = await readCurrent(run, secret);
  const refusal =
    !force && (await (throughAwsOnly ? findOtherOwner : findRefusal)(run, { ...observed, value }));
  if (refusal) {
    const failures = [failureOf(run.log, subjectOfToken(token), refusal)];
    return { ...observed, health: { state: 'foreign' }, failures };
  }
  if (handMadeTokenIn(value) && !token.isCredential) {
    const warning = `${secret.name} holds a hand-made token, which stays valid. A rotation makes the value JSON, so its readers must take the key secret_id. To keep it bare, name it under \`deliver\` and not as \`secretName\`.`;
    return { ...observed, health: { state }, warnings: [warning] };
  }
  const stored = value && parseStoredToken(value);
  const self = stored && state === 'unrotated' && (await logInAs(run, token.cluster, stored.secret_id));
  const warnings = warnOfSurvivors(
    `The token of ${token.id} has lost its marker, so no sweep will find it once it is replaced. End it then with`,
    self && !readMarker(self) ? [{ ...self, cluster: token.cluster }] : [],
  );
  return {
    ...observed,
    health: { state, stored },
    warnings: [...warnings, ...warnOfLostKeys(secret, value)],
  };
}

/** Finds a token's state. The secret's value is read only when the listing leaves something in doubt. */
export async function examineToken(
  run: Run,
  observed: ObservedToken,
  findMissing: FindMissingLinks,
  options: RotateOptions,
): Promise<ExaminedToken> {
  const { token, secret, listed } = observed;
  const ofVersion = (version: string | undefined): MarkedToken[] =>
    listed.filter((one) => one.version === versionDigest(version));
  const [only, another] = ofVersion(secret.current);
  const found = only && !another ? { token: only } : await verifyCurrent(run, token, secret);
  if (typeof found === 'string') return examineValue(run, observed, found, options);

  // Nomad leaves a deleted policy's name on a token. Consul drops it.
  const missing = token.type === 'nomad' ? (await findMissing(token)).map(({ grant }) => grant) : [];
  const current = { ...found.token, grants: found.token.grants.filter((grant) => !missing.includes(grant)) };
  // A tag on the secret must not make a rotation look alive.
  const changedAt = Math.min(
    secret.changedAt,
    ...ofVersion(secret.pending).map(({ createdAt }) => createdAt),
  );
  // After a manifest is renamed, only a new marker lets it find the token once that is no longer declared.
  const isRenamed = current.manifest !== run.manifest.name && !token.isCredential;
  const state = isRenamed ? 'outdated' : stateOf(token, { ...secret, changedAt }, current, run.secrets.now());

  const value = current.settings === settingsDigest(token) ? undefined : await readCurrent(run, secret);
  const takeover = `${secret.name} holds a token of the manifest ${current.manifest}, which a rotation replaces. Unless this is that manifest under a new name, give ${token.id} a secret of its own.`;
  return {
    ...observed,
    health: { state, current, stored: value && parseStoredToken(value) },
    warnings: isRenamed ? [takeover] : [],
  };
}

/** The tokens that nobody can need any more. None, while the current one is in doubt (T4). */
function pastTheirGrace(run: Run, { token, secret, listed, health }: ExaminedToken): RevocableToken[] {
  const clock = { now: run.secrets.now(), grace: token.spec.rotation.grace };
  return health.current ? revocableTokens(listed, health.current, secret, clock) : [];
}

/** Repairs a token's deliveries, or else revokes its old tokens. */
async function repairOrRevoke(
  run: Run,
  examined: ExaminedToken,
  revocable: readonly RevocableToken[],
  dryRun: boolean,
): Promise<Outcome['revoked']> {
  const { token, secret, health } = examined;
  if (!health.current || (revocable.length === 0 && token.spec.deliver.length === 0)) return [];

  const verified = await verifyCurrent(run, token, secret);
  // When in doubt, nothing is revoked (T4).
  if (typeof verified === 'string') return [];
  if (verified.version !== secret.current || verified.token.accessor !== health.current.accessor) return [];

  const undelivered = dryRun ? await undeliveredPlaces(run, token, verified) : [];
  const wasUndelivered = dryRun ? undelivered.length > 0 : await deliver(run, token, verified);
  if (wasUndelivered) {
    if (!needsRotation(health.state)) examined.health = { ...health, state: 'undelivered', undelivered };
    // Jobs get until the next sweep to pick up a late delivery.
    return [];
  }
  const as = token.isCredential ? verified.value : undefined;
  return revoke(run, revocable, { key: token.key, as, dryRun });
}

/** Each token that is past its grace is revoked, or named in a warning (O7). */
export async function sweepToken(
  run: Run,
  examined: ExaminedToken,
  dryRun: boolean,
): Promise<Partial<Outcome>> {
  const { token } = examined;
  const revocable = pastTheirGrace(run, examined);
  const { revoked = [], failures }: Partial<Outcome> = await repairOrRevoke(
    run,
    examined,
    revocable,
    dryRun,
  ).then(
    (done) => ({ revoked: done }),
    (error: unknown) => ({ failures: [failureOf(run.log, subjectOfToken(token), error)] }),
  );
  const ended = new Set(revoked.map(({ accessorId }) => accessorId));
  const warnings = warnOfSurvivors(
    `Old tokens of ${token.id} were kept past their grace. A sweep revokes them once the new one is verified and delivered, unless one is in use as the credential. To end them sooner, run`,
    revocable.map((one) => one.token).filter(({ accessor }) => !ended.has(accessor)),
  );
  return { revoked, warnings, failures };
}
