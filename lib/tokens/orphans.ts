import { accountRegionOf } from '../clients/aws/secret-arn.ts';
import { STALE_READ_PATIENCE } from '../clients/aws/secrets.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { declaredTokens, secretNameOf } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { inSecretsManager } from '../values/references.ts';
import type { TokenInventory } from './inventory.ts';
import type { ListedToken } from './issuers.ts';
import { ABANDONED_AFTER, revoke, type Revocation } from './revocation.ts';

/** The tokens of a secret that the manifest no longer names. */
export interface Orphans {
  readonly name: string;
  readonly tokens: readonly ListedToken[];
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

/** Only in this account and region. Elsewhere, a manifest of the same name may own secrets that look gone from here (T4). */
export function findOrphans(
  { manifest }: Run,
  inventory: TokenInventory,
  accountRegion: string | undefined,
): Orphans[] {
  const credentials = manifest.clusters.map(({ credential }) => credential).filter(inSecretsManager);
  const named = new Set(
    [...declaredTokens(manifest), ...credentials].map(({ secret }) => secretNameOf(secret)),
  );
  return [...inventory.bySecretName]
    .map(([name, tokens]) => ({
      name,
      tokens: tokens.filter(({ secret }) => secret.accountRegion === accountRegion),
    }))
    .filter(({ name, tokens }) => !named.has(name) && tokens.length > 0);
}

/** Revokes them if their secret is gone too (T5). While it is there, someone may be reading it, and nothing is returned. */
export async function revokeOrphans(
  run: Run,
  { name, tokens }: Orphans,
  dryRun: boolean,
): Promise<Revocation[] | undefined> {
  let secret = await run.secrets.describe(name);
  // A secret that was made a moment ago can read as missing.
  if (!secret && tokens.some(({ createdAt }) => run.clock.now() - createdAt < ABANDONED_AFTER)) {
    await run.clock.sleep(STALE_READ_PATIENCE, run.signal);
    secret = await run.secrets.describe(name);
  }
  if (secret && !secret.isDeleted) return undefined;
  return revoke(
    run,
    tokens.map((token) => ({ token, reason: 'undeclared' })),
    { dryRun },
  );
}
