import type { Estate } from '../../access/estate.ts';
import { messageOf } from '../../core/errors.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { declaredRevisions, revised, withSecrets } from '../../marks/estates.ts';
import { mark } from '../../marks/objects.ts';
import { changedGrants, markToken } from '../../marks/tokens.ts';
import type { Reader } from '../../run/run.ts';
import { readAccessObjects } from '../../sync/access-objects.ts';
import { readHoldings } from '../holdings.ts';
import type { TokenStep } from '../step.ts';

/** The cluster's policies and roles, as they will be once it is synced. */
async function readDeclaredEstate(reader: Reader, cluster: Cluster): Promise<Estate> {
  const [{ estate }, objects] = await Promise.all([
    readHoldings(reader, cluster),
    readAccessObjects(reader, cluster),
  ]);
  return revised(withSecrets(estate, objects), declaredRevisions(cluster));
}

/** Says what each token gains whose grants change. It reads nothing if none does. */
export async function markRotations(reader: Reader, steps: readonly TokenStep[]): Promise<void> {
  const changed = steps.flatMap(({ rotates, change }) =>
    rotates && changedGrants(change).length > 0 ? { token: rotates.token, change } : [],
  );
  const byCluster = [...groupBy(changed, ({ token }) => token.cluster.name).values()];
  await Promise.all(
    byCluster.map(async (alike) => {
      const estate = await readDeclaredEstate(reader, alike[0].token.cluster).catch(messageOf);
      for (const { token, change } of alike) {
        if (typeof estate !== 'string') markToken(estate, token, change);
        else
          for (const field of changedGrants(change).filter(({ widens }) => widens))
            mark(field, [`Steward cannot judge it, since it cannot read the policies. ${estate}`]);
      }
    }),
  );
}
