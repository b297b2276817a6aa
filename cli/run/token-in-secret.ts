import { messageOf, StewardError } from '../../lib/core/errors.ts';
import type { Cluster } from '../../lib/manifest/cluster.ts';
import type { Run } from '../../lib/run/run.ts';
import { logInAs } from '../../lib/tokens/issuers.ts';
import { parseStoredToken, type StoredToken } from '../../lib/values/stored-token.ts';

/** A stored token has its address and not its product, so that address is asked as each. */
async function clusterThatKnows(
  run: Run,
  candidates: readonly Cluster[],
  stored: StoredToken,
): Promise<Cluster> {
  const asking = candidates.map(async (cluster) => {
    // One product's password must not go to the other.
    const self = await logInAs(run, { ...cluster, httpAuth: undefined }, stored.secret_id);
    if (self?.accessor === stored.accessor_id) return cluster;
    throw new StewardError('refused', `${cluster.name}: the token was refused.`);
  });
  return Promise.any(asking).catch(({ errors }: AggregateError) => {
    throw new StewardError(
      'refused',
      `Neither a Nomad nor a Consul at ${stored.address} accepted the token. ${errors.map(messageOf).join(' ')}`,
      { remedy: 'To run the command all the same, pass --type nomad or --type consul.' },
    );
  });
}

/** The token in a secret, and which of `clusters` it is for, at the address that is stored with it. */
export async function tokenInSecret(
  run: Run,
  clusters: readonly Cluster[],
  secret: string,
): Promise<{ cluster: Cluster; stored: StoredToken }> {
  const stored = parseStoredToken((await run.references.resolve({ secret })).value);
  if (!stored) {
    throw new StewardError('no-token', `The secret ${secret} holds no token that Steward has rotated`, {
      remedy: "Name the token's own secret, and not one that it is delivered to.",
    });
  }
  const { address, region } = stored;
  const candidates = clusters.map((cluster) => ({ ...cluster, address, region }));
  const [only, another] = candidates;
  return { cluster: only && !another ? only : await clusterThatKnows(run, candidates, stored), stored };
}
