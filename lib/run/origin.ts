// Where a stored token was minted. A shell that points elsewhere must not have it sent there (R7).

import { hasCode, StewardError } from '../core/errors.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { VARIABLES } from '../manifest/environment.ts';
import { inAws, type Reference } from '../values/references.ts';
import { parseStoredToken, type StoredToken } from '../values/stored-token.ts';
import type { References } from './references.ts';

type Origin = Pick<StoredToken, 'address' | 'region'>;

const canonical = (address = ''): string =>
  URL.canParse(address) ? new URL(address).href.replace(/\/+$/, '') : address;

const locationOf = (address: string | undefined, region: string | undefined): string =>
  canonical(address) + (region ? ` (region ${region})` : '');

export const locate = (cluster: Cluster, address = cluster.address): string =>
  locationOf(address, cluster.type === 'nomad' ? cluster.region : undefined);

/** Where a token was minted, if that is not where the cluster is said to be. */
export function mintedElsewhere(cluster: Cluster, stored: Origin): string | undefined {
  const there = locationOf(stored.address, stored.region);
  return there === locate(cluster) ? undefined : there;
}

export const maySend = (cluster: Cluster, stored: Origin): boolean =>
  !cluster.isAddressFromShell || canonical(stored.address) === canonical(cluster.address);

export async function requireOrigin(
  references: References,
  cluster: Cluster,
  token: Reference | undefined,
): Promise<void> {
  if (!cluster.isAddressFromShell || !cluster.address || !inAws(token)) return;
  // `init` runs before there is a secret.
  const found = await references.resolve({ ...token, field: undefined }).catch((error: unknown) => {
    if (!hasCode(error, 'unresolved')) throw error;
  });
  const stored = found && parseStoredToken(found.value);
  if (!stored || maySend(cluster, stored)) return;
  const variable = VARIABLES[cluster.type].address;
  throw new StewardError(
    'other-cluster',
    `${'secret' in token ? token.secret : token.parameter} holds a token of ${stored.address}, so it was not sent to ${cluster.address}, which ${variable} names`,
    {
      remedy: `Correct ${variable}, and use --via for a tunnel. If the cluster has moved, give it its \`address\` in the manifest.`,
    },
  );
}
