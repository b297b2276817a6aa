// Which of Steward's rotated tokens a restore has brought back from the dead. Those get no grace (B2).

import { versionDigest, type MarkedToken } from '../../tokens/marker.ts';

export interface Facts {
  readonly token: Pick<MarkedToken, 'version'>;
  /** The manifest declares it or, as under `prune: false`, leaves it. */
  readonly isWanted: boolean;
  /** The current version of its secret, if that exists. */
  readonly current: string | undefined;
  /** The tokens that were minted for its secret after the restore. */
  readonly successors: readonly Pick<MarkedToken, 'replaces'>[];
}

/** Why it is revoked, or `keep`. With no secret to tell by, it is `unknown`. */
export type Fate = 'keep' | 'unknown' | 'replaced' | 'undeclared';

type Rule = (facts: Facts) => Fate | false;

const undeclared: Rule = ({ isWanted }) => !isWanted && 'undeclared';

const secretIsGone: Rule = ({ current }) => current === undefined && 'unknown';

const stillCurrent: Rule = ({ token, current }) => token.version === versionDigest(current) && 'keep';

/** It was still current after the restore, so its grace is an ordinary one. */
const replacedSince: Rule = ({ token, successors }) =>
  successors.some(({ replaces }) => replaces === token.version) && 'keep';

const RULES = [undeclared, secretIsGone, stillCurrent, replacedSince];

/** For a token that came with the snapshot, and that is not known to have worked just before the restore. */
export const fateOf = (facts: Facts): Fate =>
  RULES.map((rule) => rule(facts)).find((fate) => fate !== false) ?? 'replaced';
