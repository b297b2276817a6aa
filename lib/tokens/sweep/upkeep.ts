// What keeps a working token in order: its deliveries, and the end of its predecessors.

import type { Replica } from '../../clients/aws/replicas.ts';
import { messageOf } from '../../core/errors.ts';
import type { Failure } from '../../core/failure.ts';
import { deliveriesOf, placeOf, type Delivery } from '../../manifest/deliveries.ts';
import type { Reader } from '../../run/run.ts';
import { holds } from '../../targets/target.ts';
import { parseStoredToken } from '../../values/stored-token.ts';
import { verifyCurrent, type VerifiedVersion } from '../current.ts';
import { deliver } from '../delivery.ts';
import type { ListedToken } from '../issuers.ts';
import { findPlaceRefusal } from '../place-ownership.ts';
import { revocationRules } from '../revocation-rules.ts';
import { STATE, stepOf, type TokenStep } from '../step.ts';
import { endingStep, type Outgoing } from './ending.ts';
import type { TokenInventory } from './inventory.ts';
import type { Observation } from './observation.ts';
import { laggardAmong, Places } from './places.ts';

const IN_DOUBT = 'Its secret is changing, or its current token cannot be verified.';

export interface Upkeep {
  /** The places that lack the current token. */
  readonly undelivered: readonly Delivery[];
  /** Why a place may not be written, for each that may not. */
  readonly refusals: readonly string[];
  /** What is wrong with each replica that will not get the current token. */
  readonly unreplicated: readonly string[];
  /** Of the places that could not be read. */
  readonly failures: readonly Failure[];
  /** The tokens that its own secret is done with. */
  readonly outgoing: readonly (Outgoing & { readonly reason: 'replaced' | 'stray' })[];
}

const faultsOf = (replicas: readonly Replica[]): string[] =>
  replicas.flatMap(({ name, fault }) =>
    fault
      ? `Secrets Manager cannot update ${name} ("${fault}"). Let whoever rotates it use the replica's key, as the construct's \`referencedKeys\` does, and retry the replication.`
      : [],
  );

async function readDeliveries(
  reader: Reader,
  { token, secret, current, obstacle }: Observation,
  places: Places,
): Promise<Omit<Upkeep, 'outgoing'>> {
  const ownReplicas = current && secret ? secret.replicas : [];
  const nothing = { undelivered: [], refusals: [], unreplicated: faultsOf(ownReplicas), failures: [] };
  if (deliveriesOf(reader.manifest, token).length === 0) return nothing;
  if (obstacle && obstacle.failure.code !== 'missing-secret') return nothing;
  const found = current && secret && (await reader.secrets.read(secret.arn));
  const stored = found && parseStoredToken(found.value);
  // Any other token is that of a rotation under way, which delivers it.
  if (stored?.accessor_id !== current?.accessor) return nothing;

  const reading = await places.deliveriesOf(token);
  const stale = reading.places.filter(({ contents }) => !stored || !holds(contents, stored.secret_id));
  const refusals = await Promise.all(
    stale.map((place) => findPlaceRefusal(reader, { ...place, token, arn: secret?.arn })),
  );
  return {
    undelivered: current ? stale.map(({ delivery }) => delivery) : [],
    refusals: refusals.flatMap((refusal) => (refusal ? messageOf(refusal) : [])),
    unreplicated: faultsOf(current ? [...ownReplicas, ...reading.replicas] : []),
    failures: reading.failures,
  };
}

/** Nothing, while the current token is in doubt (T4). `inventory` is of the cluster that lists them. */
export async function readOutgoing(
  reader: Reader,
  { token, secret, current, listed }: Observation,
  inventory: TokenInventory,
  places: Places,
): Promise<Upkeep['outgoing']> {
  if (!secret || !current) return [];
  const { grace } = token.spec.rotation;
  const ownReplicas = secret.replicas;
  const now = reader.secrets.now();
  const reasonFor = revocationRules({ secret, current, tokens: listed, grace, now });

  async function outgoingOf(old: ListedToken): Promise<Upkeep['outgoing']> {
    const reason = reasonFor(old);
    if (!reason) return [];
    // A place may have passed from this token to another.
    const [own, neighbours] = await Promise.all([places.of(token), places.ofAll(inventory.declared)]);
    const holder = await places.holderOf(old, inventory.declared.includes(token) ? neighbours : own);
    const changes = reason === 'stray' ? [] : own.places.map(({ contents }) => contents.changedAt);
    const replicas = reason === 'stray' ? [] : [...ownReplicas, ...own.replicas];
    // A replica does not say when it caught up.
    const heldUntil = replicas.length > 0 ? now : Math.min(Math.max(...changes), now);
    const facts = { holder: holder ?? laggardAmong(replicas), unread: own.failures[0], heldUntil };
    return [{ ...facts, token: old, reason, grace, now, inUse: await inventory.inUse() }];
  }
  return (await Promise.all(listed.map(outgoingOf))).flat();
}

export async function readUpkeep(
  reader: Reader,
  observed: Observation,
  inventory: TokenInventory,
  places: Places,
): Promise<Upkeep> {
  const deliveries = await readDeliveries(reader, observed, places);
  return { ...deliveries, outgoing: await readOutgoing(reader, observed, inventory, places) };
}

/** The last-moment check: the token that the plan took for current still is, and works. */
async function confirm(
  reader: Reader,
  { token, secret, current }: Observation,
): Promise<VerifiedVersion | undefined> {
  const verified = secret && (await verifyCurrent(reader, token, secret));
  if (typeof verified !== 'object') return undefined;
  return verified.version === secret?.current && verified.token.accessor === current?.accessor
    ? verified
    : undefined;
}

/** A place that is refused keeps the token from no other. */
export function planDelivery(
  observed: Observation,
  { undelivered, refusals, unreplicated }: Upkeep,
): TokenStep[] {
  const { token } = observed;
  const fields = [{ field: STATE, before: 'undelivered', after: 'healthy' }];
  const isAllRefused = refusals.length >= undelivered.length;
  const blocked = isAllRefused ? [...refusals, ...unreplicated].join(' ') : undefined;
  const step = stepOf(token, { fields, blocked }, async (run) => {
    const verified = await confirm(run, observed);
    return verified ? deliver(run, token, verified) : { waiting: IN_DOUBT };
  });
  return undelivered.length + refusals.length + unreplicated.length > 0 ? [step] : [];
}

export function describeUndelivered({ undelivered, refusals, unreplicated }: Upkeep): string {
  const missed = [...undelivered.map(placeOf), ...(unreplicated.length > 0 ? ['a replica'] : [])];
  return [`It works, but has not reached ${missed.join(' or ')}.`, ...refusals, ...unreplicated].join(' ');
}

export function planRevocations(observed: Observation, outgoing: Upkeep['outgoing']): TokenStep[] {
  const { token } = observed;
  let lastLook: Promise<Places | undefined> | undefined;
  const lookAgain = async (reader: Reader): Promise<Places | undefined> =>
    (await confirm(reader, observed)) && new Places(reader);

  return outgoing.map((old) => {
    const step = endingStep(old, old.reason, token);
    if (!step.revokes) return step;
    return {
      ...step,
      async write(run) {
        const places = await (lastLook ??= lookAgain(run));
        if (!places) return { waiting: IN_DOUBT };
        const reading = await places.of(token);
        const holder = await places.holderOf(old.token, reading);
        const { change } = endingStep({ ...old, holder, unread: reading.failures[0] }, old.reason, token);
        return change.waiting ? { waiting: change.waiting } : step.write(run);
      },
    };
  });
}
