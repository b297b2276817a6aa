import type { Failure } from '../../core/failure.ts';
import { scheduledToBootstrap } from '../../manifest/bootstrap.ts';
import { declaredTokens, subjectOfToken } from '../../manifest/declared-tokens.ts';
import { attemptEach } from '../../run/each.ts';
import type { Run } from '../../run/run.ts';
import { ensureSecret } from '../secret.ts';
import { settlePending } from './aws-rotation.ts';

/**
 * Leaves no rotation pending, since Secrets Manager refuses to change the schedule of a secret that has one. It calls
 * no cluster, so a rollback can rely on it.
 */
export async function settleRotations(run: Run): Promise<Failure[]> {
  const tokens = declaredTokens(run.manifest);
  // A schedule needs its secret, and a deployment may not have waited for the sync that makes it.
  const toBootstrap = scheduledToBootstrap(run.manifest.clusters);
  const made = await attemptEach(run, toBootstrap, subjectOfToken, (token) => ensureSecret(run, token));
  for (;;) {
    const { results: waited, failures } = await attemptEach(
      run,
      tokens,
      subjectOfToken,
      async (token) => {
        const secret = await run.secrets.describe(token.secret);
        if (!secret?.pending || secret.isDeleted) return false;
        await settlePending(run, secret);
        return true;
      },
      Infinity,
    );
    // Another may have begun during the wait.
    if (!waited.includes(true)) return [...made.failures, ...failures];
  }
}
