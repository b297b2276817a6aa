// Which tokens a restore has brought back from the dead. Steward's own get no grace (B2).

import type { TokenEntry } from '../../clients/token-directory.ts';
import { distinct } from '../../core/group-by.ts';
import { versionDigest, type MarkedToken } from '../../tokens/marker.ts';
import type { RestoreRecord } from './record.ts';

type Token = Pick<TokenEntry, 'accessor' | 'createdAt' | 'retiredAt'>;
type Moment = Pick<RestoreRecord, 'began' | 'tokens'>;

/** Tells whether a token is older than a restore, and is not known to have worked just before it. */
export function suspectsOf({
  began,
  tokens,
}: Moment): (token: Pick<Token, 'accessor' | 'createdAt'>) => boolean {
  const alive = new Set(tokens?.alive);
  return ({ accessor, createdAt }) => createdAt < began && !alive.has(accessor);
}

/** What to record of the tokens that a cluster has now. Some may work only because an unfinished restore revived them. */
export function tokensBefore(
  present: readonly Token[],
  unfinished: Moment | undefined,
): RestoreRecord['tokens'] {
  if (unfinished && !unfinished.tokens) return undefined;
  const isRevived = unfinished ? suspectsOf(unfinished) : () => false;
  const alive = present.filter((token) => token.retiredAt === undefined && !isRevived(token));
  const retired = present.filter(({ retiredAt }) => retiredAt !== undefined);
  return {
    alive: alive.map(({ accessor }) => accessor),
    retired: distinct([...retired.map(({ accessor }) => accessor), ...(unfinished?.tokens?.retired ?? [])]),
  };
}

export interface Facts {
  readonly token: Pick<MarkedToken, 'version'>;
  /** The manifest declares it or, as under `prune: false`, leaves it. */
  readonly isWanted: boolean;
  /** The cluster listed its tokens just before the restore, so this one is known to have been gone. */
  readonly wasGone: boolean;
  /** The current version of its secret, if that exists. */
  readonly current: string | undefined;
  /** The tokens that were minted for its secret after the restore. */
  readonly successors: readonly Pick<MarkedToken, 'replaces'>[];
}

/** Why it is revoked, or `keep`. With no secret to tell by, it is `unknown`. */
export type Fate = 'keep' | 'unknown' | 'replaced' | 'undeclared';

type Rule = (facts: Facts) => Fate | false;

const undeclared: Rule = ({ isWanted }) => !isWanted && 'undeclared';

/** Even if its secret still holds it, as when a person has deleted a leaked token and no sweep has followed. */
const deleted: Rule = ({ wasGone }) => wasGone && 'replaced';

const secretIsGone: Rule = ({ current }) => current === undefined && 'unknown';

const stillCurrent: Rule = ({ token, current }) => token.version === versionDigest(current) && 'keep';

/** It was still current after the restore, so its grace is an ordinary one. */
const replacedSince: Rule = ({ token, successors }) =>
  successors.some(({ replaces }) => replaces === token.version) && 'keep';

const RULES = [undeclared, deleted, secretIsGone, stillCurrent, replacedSince];

/** For a token that came with the snapshot, and that is not known to have worked just before the restore. */
export const fateOf = (facts: Facts): Fate =>
  RULES.map((rule) => rule(facts)).find((fate) => fate !== false) ?? 'replaced';
