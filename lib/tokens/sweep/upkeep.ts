// What keeps a working token in order: its deliveries, and the end of its predecessors.

import { failureOf, type Failure } from '../../core/failure.ts';
import { subjectOfToken } from '../../manifest/declared-tokens.ts';
import type { Delivery } from '../../manifest/deliveries.ts';
import type { Reader } from '../../run/run.ts';
import { parseStoredToken } from '../../values/stored-token.ts';
import { verifyCurrent, type VerifiedVersion } from '../current.ts';
import { deliver, findUndelivered, placeOf } from '../delivery.ts';
import type { ListedToken } from '../issuers.ts';
import { revocationRules } from '../revocation-rules.ts';
import { revocationStep } from '../revocation.ts';
import { STATE, stepOf, type TokenStep } from '../step.ts';
import { warnOfSurvivors } from '../survivors.ts';
import type { Observation } from './observation.ts';

const IN_DOUBT = 'Its secret is changing, or its current token cannot be verified.';

/** What stands between a token's predecessors and their end. */
export interface Upkeep {
  readonly undelivered: readonly Delivery[];
  /** Its places could not be read. */
  readonly failure?: Failure;
  /** The accessor of the run's own credential, if there is anything to revoke. */
  readonly inUse?: string | undefined;
}

/** Nothing, while the current token is in doubt (T4). */
function revocable(
  { token, secret, current, listed }: Observation,
  now: number,
): Map<ListedToken, 'replaced' | 'stray'> {
  if (!secret || !current) return new Map();
  const reasonFor = revocationRules({
    secret,
    current,
    tokens: listed,
    grace: token.spec.rotation.grace,
    now,
  });
  return new Map(
    listed.flatMap((old) => {
      const reason = reasonFor(old);
      return reason ? [[old, reason]] : [];
    }),
  );
}

/** Why a token that nobody should need is kept all the same. */
export function whyKeep(
  { accessor }: ListedToken,
  { undelivered, failure, inUse }: Upkeep,
): string | undefined {
  // A person may have made it the credential (T6).
  if (accessor === inUse) return 'Steward uses it as its credential.';
  if (failure) return `A place may still hold it. ${failure.message}`;
  // Even if this run delivers, jobs get until the next one to read again (M2).
  if (undelivered.length > 0)
    return `Its successor has not reached ${undelivered.map(placeOf).join(' or ')}.`;
  return undefined;
}

async function readPlaces(reader: Reader, { token, secret, current }: Observation): Promise<Delivery[]> {
  if (!secret || !current || token.spec.deliver.length === 0) return [];
  const found = await reader.secrets.read(secret.arn);
  const stored = found && parseStoredToken(found.value);
  // Any other token is that of a rotation under way, which delivers it.
  return stored?.accessor_id === current.accessor ? findUndelivered(reader, token, stored.secret_id) : [];
}

export async function readUpkeep(
  reader: Reader,
  observed: Observation,
  inUse: () => Promise<string | undefined>,
): Promise<Upkeep> {
  try {
    const undelivered = await readPlaces(reader, observed);
    return {
      undelivered,
      inUse: revocable(observed, reader.secrets.now()).size > 0 ? await inUse() : undefined,
    };
  } catch (error) {
    return { undelivered: [], failure: failureOf(reader.log, subjectOfToken(observed.token), error) };
  }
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

export function planDelivery(observed: Observation, { undelivered }: Upkeep): TokenStep[] {
  if (undelivered.length === 0) return [];
  const { token } = observed;
  const fields = [{ field: STATE, before: 'undelivered', after: 'healthy' }];
  const step = stepOf(token, { fields }, async (run) => {
    const verified = await confirm(run, observed);
    return verified ? deliver(run, token, verified) : { waiting: IN_DOUBT };
  });
  return [step];
}

export function planRevocations(observed: Observation, upkeep: Upkeep, now: number): TokenStep[] {
  const { token } = observed;
  let lastLook: Promise<Upkeep | undefined> | undefined;
  async function lookAgain(reader: Reader): Promise<Upkeep | undefined> {
    const verified = await confirm(reader, observed);
    return verified && { undelivered: await findUndelivered(reader, token, verified.value) };
  }

  return [...revocable(observed, now)].map(([old, reason]) => {
    const step = revocationStep(old, reason, token);
    return {
      ...step,
      change: { ...step.change, waiting: whyKeep(old, upkeep) },
      unlessMade: warnOfSurvivors(
        `An old token of ${token.id} was kept past its grace. A sweep revokes it once the new one is verified and delivered, unless it is in use as the credential. To end it sooner, run`,
        [old],
      ),
      async write(run) {
        const found = await (lastLook ??= lookAgain(run));
        const waiting = found ? whyKeep(old, found) : IN_DOUBT;
        return waiting ? { waiting } : step.write(run);
      },
    };
  });
}
