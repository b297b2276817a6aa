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
  readonly #run: Run;
  readonly #since: number;
  readonly #searches = new Map<Cluster, Promise<Failure[]>>();

  constructor(run: Run, since: number) {
    this.#run = run;
    this.#since = since;
  }

  /** The search starts at once, since the sweep's rotations may use up the run's time. */
  readonly onStranger = (cluster: Cluster, token: Stranger): void => {
    if (this.#searches.has(cluster) || token.createdAt < this.#since || isPlainlyLogin(cluster, token))
      return;
    this.#searches.set(cluster, this.#announce(cluster));
  };

  /** Waits for the searches, and returns what could not be read. */
  async failures(): Promise<Failure[]> {
    return (await Promise.all(this.#searches.values())).flat();
  }

  /** Publishes an event for each but the credential, which a person chose. */
  async #announce(cluster: Cluster): Promise<Failure[]> {
    const run = this.#run;
    const { failures } = await attemptEach(run, [cluster], inCluster, async () => {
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
