import * as z from 'zod';
import type { LoginFilter, LoginId } from '../../../events/by-hand.ts';
import { MAX_LIST_BYTES } from '../../../events/outgoing.ts';
import { SECOND } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import { failureOf, failureSchema, inCluster, type Failure, type Subject } from '../../core/failure.ts';
import { groupBy } from '../../core/group-by.ts';
import { inBatches } from '../../core/json-size.ts';
import { poll } from '../../core/retry.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { selectCluster } from '../../manifest/selection.ts';
import { attemptEach, settleEach } from '../../run/each.ts';
import type { Run } from '../../run/run.ts';
import { logInAs, revoke } from '../../tokens/issuers.ts';
import { describeLogin, isChosen, readLogins, type Login } from './login.ts';

/** A global token is deleted in the primary region or datacenter, and the others follow. */
const REPLICATION = 15 * SECOND;

export const revocationSchema = z.object({
  /** The accessors that their clusters no longer have. */
  revoked: z.array(z.string()),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});
export type LoginRevocation = z.output<typeof revocationSchema>;

function announce(run: Run, cluster: Cluster, ended: readonly Login[]): void {
  const all = ended.map((login) => {
    const { accessorId, user, method } = describeLogin(cluster, login);
    return { accessorId, user, method };
  });
  for (const logins of inBatches(all, MAX_LIST_BYTES))
    run.publish({ type: 'Logins Revoked', detail: { cluster: cluster.name, logins } });
}

async function revokeIn(
  run: Run,
  cluster: Cluster,
  filter: LoginFilter,
  accessors: ReadonlySet<string>,
): Promise<LoginRevocation> {
  const subjectOf = (accessor: string): Subject => inCluster(cluster, `login ${accessor}`);
  const isListed = ({ accessor }: Login['token']): boolean => accessors.has(accessor);
  async function look(): Promise<{ chosen: Login[]; alive: Set<string> }> {
    const { logins, handMade } = await readLogins(run, cluster, isListed);
    const alive = [...logins.map(({ token }) => token).filter(isListed), ...handMade];
    return {
      chosen: logins.filter((login) => isChosen(filter, login)),
      alive: new Set(alive.map(({ accessor }) => accessor)),
    };
  }

  // A request may name any accessor, so only what is a login now is deleted.
  const [before, self] = await Promise.all([look(), logInAs(run, cluster)]);
  const attempts = await settleEach(
    run,
    before.chosen.filter(({ token }) => isListed(token)),
    ({ token }) => subjectOf(token.accessor),
    async ({ token }) => {
      if (token.accessor !== self?.accessor) return revoke(run, cluster, token);
      throw new StewardError('forbidden', 'Steward is acting as this token, so it still works', {
        remedy: 'Run the command again with another management token.',
      });
    },
  );
  const deleted = attempts.flatMap(({ item, failure }) => (failure ? [] : item));
  announce(run, cluster, deleted);

  let after = before;
  await poll(run, REPLICATION, async () => {
    after = await look();
    return !deleted.some(({ token }) => after.alive.has(token.accessor));
  });
  const failures = new Map(attempts.map(({ item, failure }) => [item.token.accessor, failure]));
  const survived = new StewardError('still-alive', 'The cluster still has it', {
    remedy: 'Run the command again.',
  });
  const { length: later } = after.chosen.filter(({ token }) => !isListed(token));
  return {
    revoked: [...accessors].filter((accessor) => !after.alive.has(accessor)),
    warnings:
      later > 0 ? [`${cluster.name}: ${later} more logged in since the list was made, and stay.`] : [],
    failures: [...after.alive].map(
      (accessor): Failure => failures.get(accessor) ?? failureOf(run.log, subjectOf(accessor), survived),
    ),
  };
}

/** Deletes the logins that were listed, and no later one. Each is then seen to be gone, or is a failure (P2). */
export async function revokeLogins(
  run: Run,
  filter: LoginFilter,
  listed: readonly LoginId[],
): Promise<LoginRevocation> {
  const { results, failures } = await attemptEach(
    run,
    [...groupBy(listed, ({ cluster }) => cluster)],
    ([name]) => inCluster({ name }),
    ([name, logins]) =>
      revokeIn(
        run,
        selectCluster(run.manifest, name),
        filter,
        new Set(logins.map(({ accessorId }) => accessorId)),
      ),
  );
  return {
    revoked: results.flatMap(({ revoked }) => revoked),
    warnings: results.flatMap(({ warnings }) => warnings),
    failures: [...failures, ...results.flatMap((result) => result.failures)],
  };
}
