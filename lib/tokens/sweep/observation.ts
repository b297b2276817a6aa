// All that a decision about one declared token needs. Its value is read only when the listing leaves a doubt.

import type { Secret } from '../../clients/aws/secrets.ts';
import { failureOf, type Failure } from '../../core/failure.ts';
import { subjectOfToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import type { Reader } from '../../run/run.ts';
import { parseStoredToken, type StoredToken } from '../../values/stored-token.ts';
import { readCurrent, verifyCurrent } from '../current.ts';
import { logInAsStored, type ListedToken } from '../issuers.ts';
import type { FindMissingLinks, Link } from '../links.ts';
import { hasSettingsOf, readMarker, versionDigest, type MarkedToken } from '../marker.ts';
import { isAnothers, type FindRefusal } from '../ownership.ts';
import { warnOfSurvivors } from '../survivors.ts';

export interface Observation {
  readonly token: DeclaredToken;
  readonly secret?: Secret | undefined;
  /** Every token that its cluster lists for that secret. */
  readonly listed: readonly ListedToken[];
  /** The token that the secret holds, if Steward minted it and the cluster knows it. */
  readonly current?: MarkedToken;
  /** That token with the policies that Nomad has lost, as a sync would leave it. */
  readonly restored?: MarkedToken;
  /** The secret holds a token of Steward's that the cluster refuses. */
  readonly isRefused?: boolean;
  /** The secret's value, if the token does not work or its settings differ from the declared ones. */
  readonly stored?: StoredToken | undefined;
  /** The policies and roles that it names and its cluster lacks. Consul is asked only if a rotation is due. */
  readonly missing?: readonly Link[];
  /** Why nothing can be done for it. */
  readonly obstacle?: { readonly state: 'missing' | 'foreign' | 'unknown'; readonly failure: Failure };
  readonly warnings?: readonly string[];
}

type Listed = Observation & { readonly secret: Secret };

/** For a secret that holds no working token of Steward's: whether a rotation may replace what it does hold. */
async function observeValue(
  reader: Reader,
  observed: Listed,
  findRefusal: FindRefusal,
): Promise<Observation> {
  const { token, secret, isRefused } = observed;
  const value = await readCurrent(reader, secret);
  const refusal = await findRefusal(reader, { ...observed, value });
  if (refusal)
    return {
      ...observed,
      obstacle: { state: 'foreign', failure: failureOf(reader.log, subjectOfToken(token), refusal) },
    };
  const stored = value && parseStoredToken(value);
  const self = stored && !isRefused && (await logInAsStored(reader, token.cluster, stored));
  const warnings = warnOfSurvivors(
    `The token of ${token.id} has lost its marker, so no sweep will find it once it is replaced. End it then with`,
    self && !readMarker(self) ? [{ ...self, cluster: token.cluster }] : [],
  );
  return { ...observed, stored, warnings };
}

export async function observe(
  reader: Reader,
  observed: Listed,
  findMissing: FindMissingLinks,
  findRefusal: FindRefusal,
): Promise<Observation> {
  const { token, secret, listed } = observed;
  const [only, another] = listed.filter(({ version }) => version === versionDigest(secret.current));
  const found = only && !another ? { token: only } : await verifyCurrent(reader, token, secret);
  if (typeof found === 'string' || isAnothers(reader, token, found.token))
    return observeValue(reader, { ...observed, isRefused: found === 'dead' }, findRefusal);

  // Nomad leaves a deleted policy's name on a token. Consul drops it.
  const gone = token.type === 'nomad' ? (await findMissing(token)).map(({ grant }) => grant) : [];
  const current = { ...found.token, grants: found.token.grants.filter((grant) => !gone.includes(grant)) };
  const value = hasSettingsOf(token, current) ? undefined : await readCurrent(reader, secret);
  return { ...observed, current, restored: found.token, stored: value && parseStoredToken(value) };
}
