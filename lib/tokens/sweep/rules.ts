// Why a token is rotated. The plan acts on these rules, and `status` prints their reasons.

import { isDeepStrictEqual } from 'node:util';
import { nextRotation } from '../../manifest/rotation.ts';
import { grantsOf } from '../issuers.ts';
import { hasSettingsOf, versionDigest, type MarkedToken } from '../marker.ts';
import { PUBLISHING_LIMIT } from '../revocation-rules.ts';
import { changesTo } from '../terms.ts';
import type { Observation } from './observation.ts';

export interface Verdict {
  readonly state: 'missing' | 'unrotated' | 'dead' | 'outdated' | 'expiring' | 'overdue' | 'stuck' | 'due';
  /** What is wrong. Routine work has no reason, and is no fault. */
  readonly reason?: string;
}

/** A token that its secret holds and its cluster knows. */
interface Facts extends Observation {
  readonly current: MarkedToken;
  readonly now: number;
  /** Until it expires. */
  readonly timeLeft: number;
  /** Since its rotation was due. */
  readonly lateness: number;
}

type Rule = (facts: Facts) => Verdict | false;

const EXPIRED: Verdict = { state: 'dead', reason: 'It has expired, and whoever uses it gets 403.' };

/** Its marker says when it ends, so only a new token has a whole grace ahead of it. */
const declaredAgain: Rule = ({ current }) =>
  current.graceEnds !== undefined && { state: 'outdated', reason: 'It had left the manifest, and is back.' };

const expired: Rule = ({ timeLeft }) => timeLeft <= 0 && EXPIRED;

const expiring: Rule = ({ timeLeft, token: { spec } }) =>
  timeLeft < spec.rotation.window + spec.rotation.grace && {
    state: 'expiring',
    reason: 'It still works, but expires soon, and no rotation has replaced it.',
  };

const outdated: Rule = ({ token, current, stored }) => {
  const isAsDeclared =
    hasSettingsOf(token, current) &&
    isDeepStrictEqual(current.grants, grantsOf(token)) &&
    (current.expiresAt === undefined) === (token.spec.expirationTtl === 0);
  if (isAsDeclared) return false;
  const fields = changesTo(token, current, stored).map(({ field }) => field);
  return {
    state: 'outdated',
    reason: `It differs from the manifest in ${fields.join(', ') || 'its settings'}.`,
  };
};

const overdue: Rule = ({ lateness, token }) =>
  lateness > token.spec.rotation.window && {
    state: 'overdue',
    reason: 'It still works, but its rotation is late.',
  };

const stuck: Rule = ({ secret, listed, now }) => {
  if (!secret?.pending) return false;
  // A tag on the secret must not make a rotation look alive, so the pending token's age counts too.
  const minted = listed.filter(({ version }) => version === versionDigest(secret.pending));
  const movedAt = Math.min(secret.changedAt, ...minted.map(({ createdAt }) => createdAt));
  const reason = 'It still works, but a rotation began and never finished.';
  return now - movedAt > PUBLISHING_LIMIT && { state: 'stuck', reason };
};

/** Within its window, a rotation is Secrets Manager's to start, if it has a schedule for it. */
const due: Rule = ({ lateness, token, secret }) => {
  const isScheduled = secret?.hasRotationFunction && !token.spec.rotation.sweepDriven;
  return lateness >= 0 && !isScheduled && !secret?.pending && { state: 'due' };
};

/** The worst first. */
const RULES = [expired, expiring, declaredAgain, outdated, overdue, stuck, due];

function whyNoToken({ obstacle, isRefused, stored }: Observation, now: number): Verdict | undefined {
  if (obstacle) return obstacle.failure.code === 'missing-secret' ? { state: 'missing' } : undefined;
  if (!isRefused) return { state: 'unrotated', reason: 'Its secret holds no token that Steward minted.' };
  if (Date.parse(stored?.expiration_time ?? '') <= now) return EXPIRED;
  return {
    state: 'dead',
    reason: 'It was deleted, or lost when a snapshot was restored, and whoever uses it gets 403.',
  };
}

/** Nothing, for a token that needs no rotation, or about which too little is known. */
export function whyRotate(observed: Observation, now: number): Verdict | undefined {
  const { token, current } = observed;
  if (!current) return whyNoToken(observed, now);
  const timeLeft = (current.expiresAt ?? Infinity) - now;
  const lateness = now - nextRotation(token.spec.rotation, current.createdAt);
  const facts = { ...observed, current, now, timeLeft, lateness };
  return RULES.map((rule) => rule(facts)).find((verdict) => verdict !== false);
}
