// Tokens of Steward's whose secret is not under rotation: it is no longer declared, or holds a credential that is not rotated.

import { accountRegionOf, refersTo } from '../clients/aws/secret-arn.ts';
import { STALE_READ_PATIENCE } from '../clients/aws/secrets.ts';
import { inCluster } from '../core/failure.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { inSecretsManager } from '../values/references.ts';
import { parseStoredToken } from '../values/stored-token.ts';
import type { TokenInventory } from './inventory.ts';
import { issuerOf, type ListedToken } from './issuers.ts';
import type { MarkedToken } from './marker.ts';
import { mergeOutcomes, type Outcome } from './outcome.ts';
import { ABANDONED_AFTER, belongsTo, revoke } from './revocation.ts';
import { warnOfSurvivors } from './survivors.ts';

export interface OrphanOptions {
  readonly dryRun: boolean;
  /** Where this run is, if that is known. */
  readonly accountRegion: string | undefined;
  /** The accessors that another cluster's sweep has taken up. Two regions both list a global token. */
  readonly taken: Set<string>;
}

/** Where this run is, as shown by the ARN of a credential's secret that the manifest gives by name. */
export async function accountRegionOfCredentials(
  run: Run,
  clusters: readonly Cluster[],
): Promise<string | undefined> {
  const source = clusters
    .map(({ credential }) => credential)
    .find((one) => inSecretsManager(one) && !one.secret.includes(':'));
  const resolved = source && (await run.references.resolve(source).catch(() => undefined));
  return resolved ? resolved.from && accountRegionOf(resolved.from.arn) : undefined;
}

/** Tells whether this manifest minted a token for a secret that it no longer names. */
export function undeclaredIn(
  { manifest }: Run,
  accountRegion: string | undefined,
): (token: MarkedToken) => boolean {
  const credentials = manifest.clusters.map(({ credential }) => credential).filter(inSecretsManager);
  const named = [...declaredTokens(manifest), ...credentials].map(({ secret }) => secret);
  const arns = named.filter((id) => id.startsWith('arn:'));
  const names = new Set(named);
  return ({ manifest: minter, secret }) =>
    minter === manifest.name &&
    secret.accountRegion === (accountRegion ?? secret.accountRegion) &&
    !names.has(secret.name) &&
    !arns.some((id) => refersTo(id, secret.arn));
}

/** Revokes a secret's tokens if it is gone too (T5). While it is there, someone may be reading it. */
async function revokeIfGone(
  run: Run,
  name: string,
  listed: readonly ListedToken[],
  { dryRun, accountRegion }: OrphanOptions,
): Promise<Partial<Outcome>> {
  let secret = await run.secrets.describe(name);
  // A secret that was made a moment ago can read as missing.
  if (!secret && listed.some(({ createdAt }) => run.secrets.now() - createdAt < ABANDONED_AFTER)) {
    await run.clock.sleep(STALE_READ_PATIENCE, run.signal);
    secret = await run.secrets.describe(name);
  }
  // In another account or region, a manifest of the same name may own secrets that look gone from here (T4).
  const here = accountRegion ?? (secret && accountRegionOf(secret.arn));
  if (!here) {
    const introduction = `The secret ${name} is not declared and not found, and nothing tells Steward which AWS account it is in. Unless a manifest of this name in another account or region uses its tokens, end them with`;
    return { warnings: warnOfSurvivors(introduction, listed) };
  }
  const tokens = listed.filter((token) => token.secret.accountRegion === here);
  if (secret && !secret.isDeleted) {
    const introduction = `The secret ${name} is no longer declared, so its token is not rotated. If that is a mistake, such as a misspelt key, declare it again. If not, wait until nothing uses the token, and end it with`;
    return { warnings: warnOfSurvivors(introduction, tokens) };
  }
  const revocable = tokens.map((token) => ({ token, reason: 'undeclared' as const }));
  const revoked = await revoke(run, revocable, { dryRun });
  const kept = tokens.filter(({ accessor }) => !revoked.some(({ accessorId }) => accessorId === accessor));
  const introduction = `The secret ${name} is gone, and its token is in use as the credential. Give Steward another, and the next sweep runs`;
  return { revoked, warnings: warnOfSurvivors(introduction, kept) };
}

/** Whether an earlier credential is this manifest's to end. Another that shares the secret may be rotating it, with a grace. */
export const isLeftToInit = (
  { manifest }: Run,
  earlier: MarkedToken,
  current: MarkedToken | undefined,
): boolean => earlier.manifest === manifest.name || earlier.manifest !== current?.manifest;

/** Warns of the earlier tokens of a credential that is not rotated. With none, it makes no call. */
async function warnOfEarlierCredentials(
  run: Run,
  cluster: Cluster,
  listed: readonly ListedToken[],
): Promise<Partial<Outcome>> {
  const { credential } = cluster;
  if (!inSecretsManager(credential)) return {};
  const { value, from } = await run.references.resolve({ secret: credential.secret });
  if (!from || declaredTokens(run.manifest).some(({ secret }) => refersTo(secret, from.arn))) return {};
  const own = listed.filter((token) => belongsTo(from, token));
  const current = own.find(({ accessor }) => accessor === parseStoredToken(value)?.accessor_id);
  const earlier = own.filter((token) => token !== current && isLeftToInit(run, token, current));
  if (earlier.length === 0) return {};

  const self = await (await issuerOf(run, cluster)).self();
  const introduction = `${cluster.name} still accepts a management token that its credential's secret no longer holds. Run \`steward init ${cluster.name}\`, or end it with`;
  const survivors = earlier.filter(({ accessor }) => accessor !== self?.accessor);
  return { warnings: warnOfSurvivors(introduction, survivors) };
}

export async function sweepOrphans(
  run: Run,
  cluster: Cluster,
  { bySecretName }: TokenInventory,
  options: OrphanOptions,
): Promise<Outcome> {
  if (bySecretName.size === 0) return mergeOutcomes([]);
  const { accountRegion, taken } = options;
  const isUndeclared = undeclaredIn(run, accountRegion);
  const isOrphan = (token: ListedToken): boolean => isUndeclared(token) && !taken.has(token.accessor);

  const groups = [...bySecretName]
    .map(([name, listed]) => ({ name, tokens: listed.filter(isOrphan) }))
    .filter(({ tokens }) => tokens.length > 0);
  for (const { accessor } of groups.flatMap(({ tokens }) => tokens)) taken.add(accessor);

  const all = [...bySecretName.values()].flat();
  return mergeOutcomes([
    await attemptEach(
      run,
      groups,
      ({ name }) => ({ cluster: cluster.name, subject: name }),
      ({ name, tokens }) => revokeIfGone(run, name, tokens, options),
    ),
    await attemptEach(run, [cluster], inCluster, () => warnOfEarlierCredentials(run, cluster, all)),
  ]);
}
