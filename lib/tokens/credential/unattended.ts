// What a deployed function does about a cluster that is not bootstrapped: it takes a new one, and reports a wiped one.

import { STALE_READ_PATIENCE, type Secret } from '../../clients/aws/secrets.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { inCluster, type Failure } from '../../core/failure.ts';
import { isTransient, retry } from '../../core/retry.ts';
import { credentialsToBootstrap, whyUnverified } from '../../manifest/bootstrap.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { subjectOfToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import { attemptEach } from '../../run/each.ts';
import type { Reader, Run } from '../../run/run.ts';
import { holdsNothing } from '../../values/stored-token.ts';
import { readCurrent, verifyCurrent } from '../current.ts';
import { ensureSecret } from '../secret.ts';
import { awaitsBootstrap, BOOTSTRAP } from './bootstrap.ts';
import { initialise, tidyUp } from './init.ts';

/** A secret that was emptied still has its previous version. */
const hasNeverHeldCredential = async (reader: Reader, secret: Secret): Promise<boolean> =>
  secret.previous === undefined && holdsNothing(await readCurrent(reader, secret));

/** The function makes the secret, and not the stack, whose rollback would delete the cluster's only management token. */
async function bootstrapIfNew(run: Run, token: DeclaredToken): Promise<void> {
  const secret = await ensureSecret(run, token);
  if (await hasNeverHeldCredential(run, secret)) {
    const fault = whyUnverified(token.cluster);
    if (fault) throw new StewardError('tls', fault);
    await initialise(run, token.cluster, { bootstrap: true, token: undefined });
    // The rest of the run reads the secret through a cache, which a stale read must not fill.
    await retry(
      run,
      STALE_READ_PATIENCE,
      () => readAfresh(run, token),
      (error) => hasCode(error, 'unresolved'),
    );
  } else if (secret.labels.has(BOOTSTRAP)) {
    // An earlier run stopped with the bootstrap token alive.
    const found = await verifyCurrent(run, token, secret);
    if (typeof found === 'object') await tidyUp(run, token, found.version, false);
  }
}

async function readAfresh({ references }: Run, { secret }: DeclaredToken): Promise<void> {
  references.forget();
  await references.token({ secret });
}

/** Servers that are made beside the stack may have no name, no open port or no leader yet. */
const mayBeStarting = (error: unknown): boolean => isTransient(error) || hasCode(error, 'unreachable');

/** Bootstraps those that ask for it, if their secret has never held a credential (B3). Waits `patience` ms for each. */
export async function bootstrapNewClusters(
  run: Run,
  clusters: readonly Cluster[],
  patience: number,
): Promise<Failure[]> {
  const credentials = credentialsToBootstrap(run.manifest.clusters).filter(({ cluster }) =>
    clusters.includes(cluster),
  );
  const attempt = (token: DeclaredToken): Promise<void> =>
    retry(run, patience, () => bootstrapIfNew(run, token), mayBeStarting);
  return (await attemptEach(run, credentials, subjectOfToken, attempt)).failures;
}

/** Of the clusters that refused a run, those that anyone could now bootstrap. Only a person may, since data is at stake. */
export async function findWiped(reader: Reader, failures: readonly Failure[]): Promise<Failure[]> {
  const refusing = reader.manifest.clusters.filter(({ name }) =>
    failures.some(({ cluster, code }) => cluster === name && code === 'denied'),
  );
  const probed = await attemptEach(reader, refusing, inCluster, async (cluster) => {
    if (!(await awaitsBootstrap(reader, cluster))) return;
    throw new StewardError(
      'wiped',
      `${cluster.name} does not know its credential and is not bootstrapped, so it has lost its state, and anyone who reaches it can take it`,
      { remedy: `Restore a snapshot, or start afresh with \`steward init ${cluster.name} --bootstrap\`.` },
    );
  });
  return probed.failures.filter(({ code }) => code === 'wiped');
}
