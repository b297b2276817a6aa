import type { SecretVersion } from '../clients/aws/secrets.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { deliveriesOf, type Delivery } from '../manifest/deliveries.ts';
import { select } from '../manifest/selection.ts';
import type { Run } from '../run/run.ts';
import type { Snapshot } from '../targets/target.ts';

const CONFLICT_PATIENCE = 10 * SECOND;

export const readDelivery = (run: Run, delivery: Delivery): Promise<Snapshot> =>
  delivery.read({
    timing: run,
    secrets: run.secrets,
    connect: (cluster) => run.connect(select('cluster', cluster, delivery.clusters, ({ name }) => name)),
  });

export const placeOf = ({ place: { name, part } }: Delivery): string => (part ? `${name} (${part})` : name);

/** The places that a token is delivered to and that hold something else, in words. Writes nothing. */
export async function undeliveredPlaces(
  run: Run,
  token: DeclaredToken,
  { value }: SecretVersion,
): Promise<string[]> {
  const places = deliveriesOf(run.manifest, token).map(async (delivery) =>
    (await readDelivery(run, delivery)).isCurrent(value) ? [] : [placeOf(delivery)],
  );
  return (await Promise.all(places)).flat();
}

/** Writes a token to each of its places that holds something else. Returns whether there was any. */
export async function deliver(
  run: Run,
  token: DeclaredToken,
  { arn, version, value }: SecretVersion,
): Promise<boolean> {
  // Outlasts a conflict, after which the place may turn out to hold this very write.
  let wasUndelivered = false;
  async function update(delivery: Delivery): Promise<void> {
    const snapshot = await readDelivery(run, delivery);
    if (snapshot.isCurrent(value)) return;
    wasUndelivered = true;
    // Asked after the read: a later rotation has either shown by now, or its write and this one will conflict.
    const secret = await run.secrets.describe(arn);
    const isSuperseded = secret?.current !== version && secret?.pending !== version;
    if (!isSuperseded) await snapshot.write(value);
  }

  const isConflict = (error: unknown): boolean => hasCode(error, 'conflict');
  const updates = deliveriesOf(run.manifest, token).map((delivery) =>
    retry(run, delivery.conflictPatience ?? CONFLICT_PATIENCE, () => update(delivery), isConflict),
  );
  // One delivery's failure must not cut the others short.
  await Promise.allSettled(updates);
  await Promise.all(updates);
  return wasUndelivered;
}
