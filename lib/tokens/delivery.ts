import type { SecretVersion } from '../clients/aws/secrets.ts';
import { retryConflicts } from '../core/retry.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { deliveriesOf, type Delivery } from '../manifest/deliveries.ts';
import { select } from '../manifest/selection.ts';
import type { Reader, Run } from '../run/run.ts';
import type { Snapshot } from '../targets/target.ts';

const clusterOf = ({ clusters }: Delivery, name: string): Delivery['clusters'][number] =>
  select('cluster', name, clusters, (cluster) => cluster.name);

export const readDelivery = (reader: Reader, delivery: Delivery): Promise<Snapshot> =>
  delivery.read({
    secrets: reader.secrets,
    parameters: reader.parameters,
    connect: (name) => reader.connect(clusterOf(delivery, name)),
  });

export const placeOf = ({ place: { name, part } }: Delivery): string => (part ? `${name} (${part})` : name);

/** The deliveries of a token whose place holds something other than `value`. */
export async function findUndelivered(
  reader: Reader,
  token: DeclaredToken,
  value: Sensitive,
): Promise<Delivery[]> {
  const places = deliveriesOf(reader.manifest, token).map(async (delivery) =>
    (await readDelivery(reader, delivery)).isCurrent(value) ? [] : [delivery],
  );
  return (await Promise.all(places)).flat();
}

/** Writes a token to each of its places that holds something else. */
export async function deliver(
  run: Run,
  token: DeclaredToken,
  { arn, version, value }: SecretVersion,
): Promise<void> {
  async function update(delivery: Delivery): Promise<void> {
    const snapshot = await readDelivery(run, delivery);
    if (snapshot.isCurrent(value)) return;
    // Asked after the read: a later rotation has either shown by now, or its write and this one will conflict.
    const secret = await run.secrets.describe(arn);
    if (secret?.current !== version && secret?.pending !== version) return;
    const { secrets, parameters } = run;
    await snapshot.write(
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
