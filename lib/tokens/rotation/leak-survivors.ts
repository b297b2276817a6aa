// After a leak, whatever may still work fails the run, and is named with the command that ends it (O5, R6).

import { accountRegionOf, refersTo, secretNameOf } from '../../clients/aws/secret-arn.ts';
import type { Secret } from '../../clients/aws/secrets.ts';
import type { TokenEntry } from '../../clients/token-directory.ts';
import { SECOND } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import { failureOf, type Failure } from '../../core/failure.ts';
import { distinct } from '../../core/group-by.ts';
import { poll } from '../../core/retry.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import { subjectOfToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import type { Result } from '../../reconcile/result.ts';
import { mintedElsewhere } from '../../run/origin.ts';
import type { Reader } from '../../run/run.ts';
import { parseStoredToken, type StoredToken } from '../../values/stored-token.ts';
import { historyOf } from '../current.ts';
import { grantsOf, logInAs, type ListedToken } from '../issuers.ts';
import { versionDigest } from '../marker.ts';
import { handMadeTokenIn, isMintedHere } from '../ownership.ts';
import { belongsTo } from '../revocation.ts';
import { workOf, type TokenStep } from '../step.ts';
import { deleteCommand, warnOfSurvivors, type Survivor } from '../survivors.ts';

/** Another region or datacenter learns of a deletion by replication. */
const REPLICATION_PATIENCE = 10 * SECOND;
/** How many versions back a token without a marker is looked for. */
const HISTORY = 20;

export interface Listing {
  /** The marked tokens, by the name of their secret. */
  readonly bySecretName: ReadonlyMap<string, readonly ListedToken[]>;
  /** The marked tokens whose secret the manifest does not name. */
  readonly unnamed: readonly ListedToken[];
  /** The accessors of the tokens that have no marker. */
  readonly others: ReadonlySet<string>;
  /** The accessor of the run's own credential. */
  readonly inUse: string | undefined;
  handMade(): Promise<readonly TokenEntry[]>;
}

/** Each part but the token is missing if it failed. */
export interface Leak {
  readonly token: DeclaredToken;
  /** As it was before the rotation. */
  readonly secret: Secret | undefined;
  /** The version that is current after the rotation. */
  readonly version: string | undefined;
  readonly listing: Listing | undefined;
}

const survivorOf = ({ cluster }: DeclaredToken, stored: StoredToken): Survivor => ({
  cluster,
  accessor: stored.accessor_id,
  tenancy: { namespace: stored.namespace, partition: stored.partition },
});

/** The secret's values before the rotation, newest first. */
async function readHistory(
  reader: Reader,
  { listing }: Leak,
  { arn, current }: Secret,
): Promise<Sensitive[]> {
  // An earlier value matters only if it holds a token with no marker, which a cluster may not have at all.
  const depth = listing?.others.size === 0 ? 1 : HISTORY;
  const values: Sensitive[] = [];
  for await (const value of current ? historyOf(reader, arn, current) : []) {
    values.push(value);
    if (values.length === depth) break;
  }
  return values;
}

/** The hand-made tokens that a token's places may have held before it. Nothing records those, so they are told by their grants. */
async function findDisplaced({ token, listing }: Leak): Promise<Survivor[]> {
  if (token.spec.deliver.length === 0 || listing?.others.size === 0) return [];
  const [scope = '', ...grants] = grantsOf(token);
  const declared = new Set(scope.endsWith('management') ? ['management'] : grants);
  return ((await listing?.handMade()) ?? [])
    .filter(
      ({ accessor, grants: own }) =>
        accessor !== listing?.inUse && own.length > 0 && own.every((grant) => declared.has(grant)),
    )
    .map((one) => ({ ...one, cluster: token.cluster }));
}

async function requireRefused(reader: Reader, token: DeclaredToken, old: StoredToken): Promise<void> {
  const isRefused = async (): Promise<boolean> =>
    (await logInAs(reader, token.cluster, old.secret_id))?.accessor !== old.accessor_id;
  if (await poll(reader, REPLICATION_PATIENCE, isRefused)) return;
  throw new StewardError('still-alive', `The old token of ${token.id} still works`, {
    remedy: `End it with \`${deleteCommand(survivorOf(token, old))}\`.`,
  });
}

/** The secret's listed tokens, apart from the new one and any that is to follow it. */
function listedEarlier({ token, secret, version, listing }: Leak): ListedToken[] {
  const latest = version && versionDigest(version);
  return (listing?.bySecretName.get(secret?.name ?? secretNameOf(token.secret)) ?? [])
    .filter((one) => (secret ? belongsTo(secret, one) : refersTo(token.secret, one.secret.arn)))
    .filter((one) => one.version !== latest && one.replaces !== latest);
}

export async function findSurvivors(
  reader: Reader,
  leak: Leak,
  result: Result<TokenStep, never>,
): Promise<{ warnings: string[]; failures: Failure[] }> {
  const { token, secret, listing } = leak;
  const { id, cluster } = token;
  const failures: Failure[] = [];
  const fail = (error: unknown): undefined =>
    void failures.push(failureOf(reader.log, subjectOfToken(token), error));

  const history = (secret && (await readHistory(reader, leak, secret).catch(fail))) ?? [];
  const [old, ...earlier] = history.map(parseStoredToken);
  const hasRevoked = result.failures.length === 0;
  if (old && hasRevoked) await requireRefused(reader, token, old).catch(fail);
  const original = handMadeTokenIn(history.at(-1));
  const handMade = original && (await logInAs(reader, cluster, original).catch(fail));

  const revoked = new Set(workOf(result).revoked.map(({ accessorId }) => accessorId));
  const listed = listedEarlier(leak);
  const isOldListed = listed.some(({ accessor }) => accessor === old?.accessor_id);
  const elsewhere = old && !isOldListed && mintedElsewhere(cluster, old);
  const left = [
    ...listed,
    ...(old && !elsewhere && !hasRevoked ? [survivorOf(token, old)] : []),
    // Someone may have written over a marker, as to flag the leak.
    ...earlier.flatMap((one) =>
      one && (listing?.others.has(one.accessor_id) ?? true) ? survivorOf(token, one) : [],
    ),
  ];
  const here = secret && accountRegionOf(secret.arn);
  // A token that was minted while this secret already had one is another declaration's.
  const since = Math.min(...[old, ...earlier].map((one) => (one ? Date.parse(one.create_time) : Infinity)));
  const undeclared = (listing?.unnamed ?? []).filter(
    (one) => isMintedHere(reader, here, one) && one.createdAt <= since,
  );

  const messages = [
    warnOfSurvivors(
      `If the key or secretName of ${id} has changed, the leaked token is among those whose secret is no longer declared. To end them now, run`,
      undeclared,
    ),
    warnOfSurvivors(
      `The places of ${id} may have held a hand-made token before it, and one with its grants still works. Unless you know that it has not leaked, run \`steward retire\` on it, or`,
      (await findDisplaced(leak).catch(fail)) ?? [],
    ),
    warnOfSurvivors(
      `The old token of ${id} was minted at ${elsewhere}, and may still work. End it there with`,
      elsewhere ? [survivorOf(token, old)] : [],
    ),
    warnOfSurvivors(
      `Not every earlier token of ${id} is known to be revoked. To end them, run`,
      distinct(left, ({ accessor }) => accessor).filter(({ accessor }) => !revoked.has(accessor)),
    ),
  ].flat();
  const ofHandMade = warnOfSurvivors(
    `The secret of ${id} has held a hand-made token, which still works: Steward revokes only its own. To end it, run`,
    handMade ? [{ ...handMade, cluster }] : [],
  );
  // The token that `init` replaced long ago may be the only management token that a person has.
  const isPersons = token.isCredential && old !== undefined;
  for (const message of [...messages, ...(isPersons ? [] : ofHandMade)])
    failures.push({ ...subjectOfToken(token), code: 'still-alive', message });
  return { warnings: isPersons ? ofHandMade : [], failures };
}
