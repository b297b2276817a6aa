import type { SecretVersion } from '../clients/aws/secrets.ts';
import { retryConflicts } from '../core/retry.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { deliveriesOf, type Delivery } from '../manifest/deliveries.ts';
import { select } from '../manifest/selection.ts';
import type { Reader, Run } from '../run/run.ts';
import { holds, type Contents } from '../targets/target.ts';
import { findPlaceRefusal } from './place-ownership.ts';

const clusterOf = ({ clusters }: Delivery, name: string): Delivery['clusters'][number] =>
  select('cluster', name, clusters, (cluster) => cluster.name);

export const readDelivery = (reader: Reader, delivery: Delivery): Promise<Contents> =>
  delivery.read({
    secrets: reader.secrets,
    parameters: reader.parameters,
    connect: (name) => reader.connect(clusterOf(delivery, name)),
  });

/** Writes a token to each of its places that holds something else. With `overwrite`, that need not be Steward's. */
export async function deliver(
  run: Run,
  token: DeclaredToken,
  { arn, version, value }: SecretVersion,
  overwrite = false,
): Promise<void> {
  async function update(delivery: Delivery): Promise<void> {
    const contents = await readDelivery(run, delivery);
    if (holds(contents, value)) return;
    const refusal = !overwrite && (await findPlaceRefusal(run, { token, arn, delivery, contents }));
    if (refusal) throw refusal;
    // Asked after the read: a later rotation has either shown by now, or its write and this one will conflict.
    const secret = await run.secrets.describe(arn);
    if (secret?.current !== version && secret?.pending !== version) return;
    const { secrets, parameters } = run;
    await contents.write(
      { secrets, parameters, connect: (name) => run.connect(clusterOf(delivery, name)) },
      value,
    );
  }

  const updates = deliveriesOf(run.manifest, token).map((delivery) =>
    retryConflicts(run, () => update(delivery), delivery.conflictPatience),
  );
  // One delivery's failure must not cut the others short.
  await Promise.allSettled(updates);
  await Promise.all(updates);
}
