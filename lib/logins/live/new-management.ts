// A management token can make others, which no manifest declares and no rotation ends.

import type { Stranger } from '../../clients/issuer.ts';
import { hasLoginName } from '../../clients/nomad/login-tokens.ts';
import { inCluster, type Failure } from '../../core/failure.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { attemptEach } from '../../run/each.ts';
import type { Run } from '../../run/run.ts';
import { logInAs } from '../../tokens/issuers.ts';
import { readIssuedMarker } from '../issued-marker.ts';
import { readLogins } from './login.ts';

const isPlainlyLogin = (cluster: Cluster, token: Stranger): boolean =>
  token.expires &&
  (readIssuedMarker(token.name) !== undefined || (cluster.type === 'nomad' && hasLoginName(token)));

/**
 * Finds the hand-made tokens with management rights that were made since a given time, which needs no stored cursor.
 * It looks on as a sweep lists each cluster, and makes calls of its own only where that shows a new stranger.
 */
export class NewManagementTokens {
  readonly #since: number;
  readonly #suspects = new Set<Cluster>();

  constructor(since: number) {
    this.#since = since;
  }

  readonly onStranger = (cluster: Cluster, token: Stranger): void => {
    if (token.createdAt >= this.#since && !isPlainlyLogin(cluster, token)) this.#suspects.add(cluster);
  };

  /** Publishes an event for each but the credential, which a person chose. Returns what could not be read. */
  async announce(run: Run): Promise<Failure[]> {
    const { failures } = await attemptEach(run, [...this.#suspects], inCluster, async (cluster) => {
      const [{ handMade }, self] = await Promise.all([
        readLogins(run, cluster, ({ isManagement, createdAt }) => isManagement && createdAt >= this.#since),
        logInAs(run, cluster),
      ]);
      for (const { accessor, name, createdAt, expiresAt } of handMade) {
        if (accessor === self?.accessor) continue;
        const detail = {
          cluster: cluster.name,
          accessorId: accessor,
          name: name.slice(0, 256),
          createTime: new Date(createdAt).toISOString(),
          expirationTime: expiresAt === undefined ? null : new Date(expiresAt).toISOString(),
        };
        run.publish({ type: 'Management Token Found', detail });
      }
    });
    return failures;
  }
}
