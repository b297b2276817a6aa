import * as z from 'zod';
import type { LoginFilter } from '../../../events/by-hand.ts';
import { failureSchema, inCluster } from '../../core/failure.ts';
import { selectClusters } from '../../manifest/selection.ts';
import { attemptEach } from '../../run/each.ts';
import type { Reader } from '../../run/run.ts';
import { describeLogin, isChosen, listedLogin, readLogins } from './login.ts';
import { mentions, namelessLogins, nearMisses, unusedFilters } from './misses.ts';

export const loginListSchema = z.object({
  logins: z.array(listedLogin),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});
export type LoginList = z.output<typeof loginListSchema>;

/** By cluster, user and age. It fails where it cannot tell whether a login is the user's (R6). */
export async function listLogins(
  reader: Reader,
  clusterName: string | undefined,
  filter: LoginFilter,
): Promise<LoginList> {
  const { results, failures } = await attemptEach(
    reader,
    selectClusters(reader.manifest, clusterName),
    inCluster,
    (cluster) => readLogins(reader, cluster, ({ name }) => mentions(filter, name)),
  );
  return {
    logins: results.flatMap(({ cluster, logins }) =>
      logins
        .filter((login) => isChosen(filter, login))
        .map((login) => describeLogin(cluster, login))
        .toSorted(
          (a, b) => (a.user ?? '').localeCompare(b.user ?? '') || a.createTime.localeCompare(b.createTime),
        ),
    ),
    warnings: [...unusedFilters(filter, results), ...results.flatMap((one) => nearMisses(filter, one))],
    failures: [...failures, ...results.flatMap((one) => namelessLogins(filter, one))],
  };
}
