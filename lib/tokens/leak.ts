// What `--revoke-old` does once a token has been rotated, or could not be (O5).

import { accountRegionOf, refersTo } from '../clients/aws/secret-arn.ts';
import type { Secret, SecretVersion } from '../clients/aws/secrets.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { failureOf } from '../core/failure.ts';
import { retry } from '../core/retry.ts';
import type { Sensitive } from '../core/sensitive.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { parseStoredToken, type StoredToken } from '../values/stored-token.ts';
import { verifyPublished } from './current.ts';
import { logInAs, type ListedToken } from './issuers.ts';
import { readMarker, versionDigest } from './marker.ts';
import { undeclaredIn } from './orphans.ts';
import { mergeOutcomes, type Outcome } from './outcome.ts';
import { handMadeTokenIn, mintedElsewhere } from './ownership.ts';
import { belongsTo, revokeOlder, type Revocation } from './revocation.ts';
import { deleteCommand, warnOfSurvivors, type Survivor } from './survivors.ts';

/** Another region or datacenter learns of a deletion by replication. */
const REPLICATION_PATIENCE = 10 * SECOND;
/** How many versions back a token without a marker is looked for. */
const HISTORY = 20;

export interface Leak {
  readonly token: DeclaredToken;
  /** The secret as it was before the rotation, if it could be described. */
  readonly secret: Secret | undefined;
  /** The version that is current after the rotation, if that succeeded. */
  readonly version: string | undefined;
  readonly listing: Promise<readonly ListedToken[]>;
}

const survivorOf = ({ cluster }: DeclaredToken, stored: StoredToken): Survivor => ({
  cluster,
  accessor: stored.accessor_id,
  tenancy: { namespace: stored.namespace, partition: stored.partition },
});

/** Newest first. Each of Steward's values names the version that it replaced, back to the one that Steward found there. */
async function readHistory(run: Run, { arn, value: newest }: SecretVersion): Promise<Sensitive[]> {
  const values = [newest];
  let version = parseStoredToken(newest)?.replaces;
  while (version && values.length < HISTORY) {
    const value: Sensitive | undefined = (await run.secrets.read(arn, version))?.value;
    if (!value) break;
    values.push(value);
    version = parseStoredToken(value)?.replaces;
  }
  return values;
}

/** The earlier tokens that work and that no listing ties to the secret, as when one was renamed to flag the leak. */
async function findUnmarked(
  run: Run,
  { cluster }: DeclaredToken,
  history: readonly Sensitive[],
  listed: readonly ListedToken[],
): Promise<Survivor[]> {
  const unlisted = history
    .flatMap((value) => parseStoredToken(value) ?? [])
    .filter(({ accessor_id }) => !listed.some(({ accessor }) => accessor === accessor_id));
  const working = await Promise.all(unlisted.map(({ secret_id }) => logInAs(run, cluster, secret_id)));
  return working.flatMap((self) => (self && !readMarker(self) ? { ...self, cluster } : []));
}

function requireRefused(run: Run, token: DeclaredToken, old: StoredToken): Promise<void> {
  const tryOld = async (): Promise<void> => {
    if ((await logInAs(run, token.cluster, old.secret_id))?.accessor !== old.accessor_id) return;
    throw new StewardError('still-alive', `The old token of ${token.id} still works`, {
      remedy: `End it with \`${deleteCommand(survivorOf(token, old))}\`.`,
    });
  };
  return retry(run, REPLICATION_PATIENCE, tryOld, (error) => hasCode(error, 'still-alive'));
}

async function revokeEarlier(run: Run, { token, version, listing }: Leak): Promise<Revocation[]> {
  const current = await verifyPublished(run, token, version);
  return revokeOlder(run, token, current, await listing).finally(() => {
    if (token.isCredential) run.references.forget();
  });
}

/** The tokens of the secret that were listed, apart from the new one and any that is to follow it. */
async function listEarlier({ token, secret, version, listing }: Leak): Promise<ListedToken[]> {
  const latest = version && versionDigest(version);
  return (await listing.catch(() => [])).filter(
    (one) =>
      (secret ? belongsTo(secret, one) : refersTo(token.secret, one.secret.arn)) &&
      one.version !== latest &&
      one.replaces !== latest,
  );
}

/** A secret that had no token may follow one of another name, which is where the leaked token would be. */
async function warnOfRenamed(run: Run, { token, secret, listing }: Leak): Promise<string[]> {
  const listed = await listing.catch(() => []);
  return warnOfSurvivors(
    `${token.id} had no token to revoke. If its key or secretName has changed, the leaked token is among those whose secret is no longer declared. To end them, run`,
    listed.filter(undeclaredIn(run, secret && accountRegionOf(secret.arn))),
  );
}

/** Revokes every earlier token with no grace, checks that the last one is refused, and names whatever still works. */
export async function containLeak(run: Run, leak: Leak): Promise<Outcome> {
  const { token, secret, version } = leak;
  const { id, cluster } = token;
  const outcome = mergeOutcomes([]);
  const fail = (error: unknown): undefined =>
    void outcome.failures.push(failureOf(run.log, subjectOfToken(token), error));

  if (version) outcome.revoked.push(...((await revokeEarlier(run, leak).catch(fail)) ?? []));
  const hasRevoked = version !== undefined && outcome.failures.length === 0;
  const revoked = new Set(outcome.revoked.map(({ accessorId }) => accessorId));
  const listed = await listEarlier(leak);
  const left: Survivor[] = listed.filter(({ accessor }) => !revoked.has(accessor));

  const found = secret?.current ? await run.secrets.read(secret.arn, secret.current).catch(fail) : undefined;
  const old = found && parseStoredToken(found.value);
  if (secret && !old) outcome.warnings.push(...(await warnOfRenamed(run, leak)));
  if (old && hasRevoked) await requireRefused(run, token, old).catch(fail);
  if (old && !revoked.has(old.accessor_id) && !left.some(({ accessor }) => accessor === old.accessor_id)) {
    const elsewhere = mintedElsewhere(cluster, old);
    if (elsewhere) {
      const introduction = `The old token of ${id} was minted at ${elsewhere}, and may still work. End it there with`;
      outcome.warnings.push(...warnOfSurvivors(introduction, [survivorOf(token, old)]));
    } else if (!hasRevoked) left.push(survivorOf(token, old));
  }

  const history = (found && (await readHistory(run, found).catch(fail))) ?? [];
  // The newest has been dealt with above.
  left.push(...((await findUnmarked(run, token, history.slice(1), listed).catch(fail)) ?? []));
  const original = handMadeTokenIn(history.at(-1));
  const handMade = original && (await logInAs(run, cluster, original).catch(fail));
  outcome.warnings.push(
    ...warnOfSurvivors(`Not every earlier token of ${id} is known to be revoked. To end them, run`, left),
    ...warnOfSurvivors(
      `The secret of ${id} has held a hand-made token, which still works: Steward revokes only its own. To end it, run`,
      handMade ? [{ ...handMade, cluster }] : [],
    ),
  );
  return outcome;
}
