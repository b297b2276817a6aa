/**
 * The one rule for a token that Steward has no more use for, whether it was replaced or has left the manifest (R4):
 * it is revoked once no declared place holds it, and its grace has passed since the last one did.
 */

import type { Failure } from '../../core/failure.ts';
import type { DeclaredToken } from '../../manifest/declared-tokens.ts';
import { issuerOf, type ListedToken } from '../issuers.ts';
import { withTiming, type Timing } from '../marker.ts';
import { revocationStep } from '../revocation.ts';
import type { Revocation, TokenStep } from '../step.ts';
import { warnOfSurvivors } from '../survivors.ts';

export interface Outgoing {
  readonly token: ListedToken;
  readonly grace: number;
  /** The accessor of the run's own credential. */
  readonly inUse: string | undefined;
  /** A place that holds it. */
  readonly holder: string | undefined;
  /** Why a place that may hold it could not be read. */
  readonly unread: Failure | undefined;
  /** The latest time at which a place can have held it. */
  readonly heldUntil: number;
  readonly now: number;
}

export interface Ending {
  /** Why it is not revoked yet. */
  readonly waiting?: string;
  /** Nothing but a person or a delivery will change that. */
  readonly isStuck?: true;
  /** What to note in its marker. */
  readonly timing?: Timing | undefined;
}

type Rule = (outgoing: Outgoing) => Ending | false;

/** A person may have made it the credential (T6). */
const inUse: Rule = (outgoing) =>
  outgoing.token.accessor === outgoing.inUse && {
    waiting: 'Steward uses it as its credential.',
    isStuck: true,
  };

const expired: Rule = ({ token, now }) => (token.expiresAt ?? Infinity) <= now && {};

const unread: Rule = ({ unread: failure }) =>
  failure !== undefined && { waiting: `A place may still hold it. ${failure.message}`, isStuck: true };

/** If it was put back there, its grace starts again when it has left again. */
const held: Rule = ({ token, holder, grace }) =>
  holder !== undefined && {
    waiting: `Its successor has not reached ${holder}.`,
    isStuck: true,
    timing: token.graceEnds === undefined ? undefined : { grace },
  };

/** Other writers keep a place's time fresh, and a removal has no time at all. So the end is noted on the token. */
const inGrace: Rule = ({ token, grace, heldUntil, now }) => {
  const graceEnds = Math.min(token.graceEnds ?? Infinity, heldUntil + grace);
  return (
    graceEnds > now && {
      waiting: `Its grace runs until ${new Date(graceEnds).toISOString()}.`,
      timing: token.graceEnds === undefined ? { graceEnds } : undefined,
    }
  );
};

const RULES = [inUse, expired, unread, held, inGrace];

export const decideEnding = (outgoing: Outgoing): Ending =>
  RULES.map((rule) => rule(outgoing)).find((ending) => ending !== false) ?? {};

/** Revokes a token, starts its grace, or says what it waits for. */
export function endingStep(
  outgoing: Outgoing,
  reason: Revocation['reason'],
  declared?: DeclaredToken,
): TokenStep {
  const { token } = outgoing;
  const { waiting, isStuck, timing } = decideEnding(outgoing);
  const revocation = revocationStep(token, reason, declared);
  const unlessMade = warnOfSurvivors(
    `An old token of ${declared?.id ?? token.secret.name} is kept. ${waiting ?? 'It could not be revoked safely.'} If nothing needs it, end it with`,
    isStuck || !waiting ? [token] : [],
  );
  if (!waiting) return { ...revocation, unlessMade };

  const { revokes: _, change, ...step } = revocation;
  if (!timing) return { ...step, unlessMade, change: { ...change, waiting } };
  const noted =
    'graceEnds' in timing ? [{ field: 'graceEnds', after: new Date(timing.graceEnds).toISOString() }] : [];
  return {
    ...step,
    unlessMade,
    change: { ...change, fields: [...change.fields, ...noted] },
    async write(run) {
      const client = await run.connect(token.cluster);
      await issuerOf(token.cluster).rename(client, token, (text) => withTiming(text, token, timing));
      return { waiting };
    },
  };
}
