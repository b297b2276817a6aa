/**
 * Which of a secret's tokens nobody can need any more. A version is published only in place of the one that it was
 * minted to replace, and only soon after. So what these rules pick cannot become current, however stale the secret's
 * description is.
 */

import type { Secret } from '../clients/aws/secrets.ts';
import { MINUTE } from '../core/clock.ts';
import { versionDigest, type MarkedToken } from './marker.ts';

/** A token that is not published this soon after its minting never will be. */
export const PUBLISHING_LIMIT = 10 * MINUTE;
/** The margin allows for clocks that disagree and for stale reads. */
export const ABANDONED_AFTER = PUBLISHING_LIMIT + 5 * MINUTE;

/** A secret, and all the tokens that were minted for it. */
export interface Lineage {
  readonly secret: Pick<Secret, 'previous' | 'pending' | 'changedAt'>;
  readonly current: MarkedToken;
  readonly tokens: readonly MarkedToken[];
  readonly grace: number;
  readonly now: number;
}

const isPrevious = ({ version }: MarkedToken, { secret }: Lineage): boolean =>
  version === versionDigest(secret.previous);

/**
 * The latest time at which the current token can have become current. A secret tells only of its last change, which may
 * be a tag's. But a rotation publishes a token soon after its minting or never, so later changes do not count (O7).
 */
function currentSince({ current, secret }: Lineage): number {
  const lastChange = Math.max(secret.changedAt, current.createdAt);
  const wasMovedByHand = versionDigest(secret.previous) !== current.replaces;
  return wasMovedByHand ? lastChange : Math.min(lastChange, current.createdAt + PUBLISHING_LIMIT);
}

/** The newest of the current token's predecessors that has been published for a whole grace. */
function longPublished({ tokens, current, now, grace }: Lineage): MarkedToken | undefined {
  let version = current.replaces;
  // Newest first: of two tokens that were minted for one version, the later one counts.
  for (const token of tokens.toSorted((a, b) => b.createdAt - a.createdAt)) {
    if (token.version !== version) continue;
    if (token.createdAt + PUBLISHING_LIMIT + grace <= now) return token;
    version = token.replaces;
  }
  return undefined;
}

/** It was current, or was minted to replace an earlier version, so a consumer may hold it. */
function cameBefore(token: MarkedToken, lineage: Lineage): boolean {
  const { current } = lineage;
  const isOlder = token.createdAt < current.createdAt && token.replaces !== current.version;
  return isOlder || isPrevious(token, lineage) || token.replaces === current.replaces;
}

interface Facts extends Lineage {
  readonly isGraceOver: boolean;
  readonly settled: MarkedToken | undefined;
}

interface Rule {
  /** Why the token is revoked. A rule with no reason keeps it. */
  readonly reason?: 'replaced' | 'stray';
  applies(token: MarkedToken, facts: Facts): boolean;
}

/** The first that applies decides, and a token to which none applies is kept. */
const RULES: Readonly<Record<string, Rule>> = {
  current: { applies: ({ accessor }, { current }) => accessor === current.accessor },

  /** Two tokens were minted for the current version, and the other one was stored. */
  twin: { reason: 'stray', applies: ({ version }, { current }) => version === current.version },

  /** Without this rule, rotations that follow each other within a grace would keep every old token alive. */
  longReplaced: {
    reason: 'replaced',
    applies(token, facts) {
      const { settled } = facts;
      if (!settled || token.version === settled.version || isPrevious(token, facts)) return false;
      return token.createdAt < settled.createdAt;
    },
  },

  pastGrace: { reason: 'replaced', applies: (token, facts) => facts.isGraceOver && cameBefore(token, facts) },

  inGrace: { applies: cameBefore },

  pending: { applies: ({ version }, { secret }) => version === versionDigest(secret.pending) },

  abandoned: { reason: 'stray', applies: ({ createdAt }, { now }) => now - createdAt > ABANDONED_AFTER },
};

/** Gives the reason to revoke a token of this secret, if there is one. */
export function revocationRules(lineage: Lineage): (token: MarkedToken) => Rule['reason'] {
  const isGraceOver = lineage.now - currentSince(lineage) >= lineage.grace;
  const facts = { ...lineage, isGraceOver, settled: longPublished(lineage) };
  return (token) => Object.values(RULES).find((rule) => rule.applies(token, facts))?.reason;
}
