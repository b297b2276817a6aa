// A cluster shows its first management token once. So Steward chooses that token, and stores it before it is sent.

import { randomUUID } from 'node:crypto';
import { STALE_READ_PATIENCE, type Secret } from '../../clients/aws/secrets.ts';
import { isBootstrapOpen } from '../../clients/nomad/tokens.ts';
import { MINUTE } from '../../core/clock.ts';
import { digest } from '../../core/digest.ts';
import { StewardError } from '../../core/errors.ts';
import { poll, retry } from '../../core/retry.ts';
import { Sensitive } from '../../core/sensitive.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { VARIABLES } from '../../manifest/environment.ts';
import type { Reader, Run } from '../../run/run.ts';
import { issuerOf, logInAs, revoke } from '../issuers.ts';

/** Labels the version that holds a bootstrap token, from before it is sent until it is revoked. */
export const BOOTSTRAP = 'STEWARD_BOOTSTRAP';
const STORING_PATIENCE = 5 * MINUTE;

/** Whether anyone who reaches the cluster could bootstrap it. Consul cannot be asked, short of doing it. */
export const awaitsBootstrap = async (reader: Reader, cluster: Cluster): Promise<boolean> =>
  cluster.type === 'nomad' && isBootstrapOpen(await reader.connect(cluster, null));

async function chooseToken(run: Run, { arn, current, labels }: Secret): Promise<Sensitive> {
  // Runs that start from the same state agree on the version, and so on the token.
  const version = labels.get(BOOTSTRAP) ?? digest([BOOTSTRAP, arn, current], 32);
  const fresh = new Sensitive(randomUUID());
  if (await run.secrets.put({ arn, version, value: fresh }, BOOTSTRAP)) return fresh;
  const stored = await poll(run, STALE_READ_PATIENCE, () => run.secrets.read(arn, version));
  if (stored) return stored.value;
  throw new StewardError('stale-read', 'The stored bootstrap token cannot be read yet', {
    remedy: 'Run it again.',
  });
}

function alreadyBootstrapped(
  { name, type }: Cluster,
  then: string,
  resetIndex = 'the reset index',
): StewardError {
  const withToken = `Set ${VARIABLES[type].token} to a management token, and ${then}.`;
  const folder = type === 'nomad' ? '`server` folder of the data directory' : 'data directory';
  const reset = `If nobody has one, write ${resetIndex} to \`acl-bootstrap-reset\` in the ${folder} on the leader, and bootstrap again.`;
  const orLost = type === 'consul' ? ', or by a call whose reply was lost' : '';
  return new StewardError('already-bootstrapped', `${name} was bootstrapped by someone else${orLost}`, {
    remedy: `${withToken} ${reset}`,
  });
}

/**
 * Bootstraps a cluster's ACL system, and returns the token, which it keeps in the credential's secret until
 * `endBootstrap`. It can be run again from wherever it stopped. The secret must have a value, or the token becomes that.
 * `withToken` is what a person should do with a management token, if the cluster has had one.
 */
export async function bootstrap(
  run: Run,
  cluster: Cluster,
  secret: Secret,
  withToken = `run \`steward init ${cluster.name}\` without --bootstrap`,
): Promise<Sensitive> {
  const chosen = await chooseToken(run, secret);
  const { token, resetIndex } = await issuerOf(cluster).bootstrap(await run.connect(cluster, null), chosen);
  if (!token) {
    // A repeat is refused like anyone else's call, so only a login tells whose call won.
    if (await logInAs(run, cluster, chosen)) return chosen;
    throw alreadyBootstrapped(cluster, withToken, resetIndex);
  }
  if (token.reveal() !== chosen.reveal()) {
    // Consul before 1.15 picks its own. This is the only copy, so no failure to store it is taken as final.
    const version = { arn: secret.arn, version: randomUUID(), value: token };
    await retry(
      run,
      STORING_PATIENCE,
      () => run.secrets.put(version, BOOTSTRAP),
      () => true,
    );
  }
  return token;
}

/** Revokes the stored bootstrap token, if there is one. The cluster's credential must be another that works. */
export async function revokeBootstrapToken(
  run: Run,
  cluster: Cluster,
  { arn, labels }: Secret,
): Promise<void> {
  const version = labels.get(BOOTSTRAP);
  const stored = version && (await run.secrets.read(arn, version));
  const token = stored && (await logInAs(run, cluster, stored.value));
  if (token) await revoke(run, cluster, token);
}

/** Records that nothing is left to do, once the bootstrap token is revoked or a restore has erased it. */
export async function endBootstrap(run: Run, { arn, labels }: Secret): Promise<void> {
  const from = labels.get(BOOTSTRAP);
  if (from) await run.secrets.moveLabel(arn, BOOTSTRAP, { from });
}
