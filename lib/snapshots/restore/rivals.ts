// Two restores at once. Nothing locks a cluster, but each writes the record before it sends, and the first snapshot to
// arrive ends the token that the other has minted.

import { isDeepStrictEqual } from 'node:util';
import { hasCode, StewardError } from '../../core/errors.ts';
import type { RestorePlan } from './plan.ts';
import { readRecord } from './record.ts';

const LEAVE_IT = 'Let that one end, and run this one again only if it did not finish.';

/** A plan that another restore has overtaken would take the tokens which that one revived for live ones (B2). */
export async function requireNoRival({ credential, store, last }: RestorePlan): Promise<void> {
  if (isDeepStrictEqual(await readRecord(store), last)) return;
  throw new StewardError(
    'conflict',
    `Another restore of ${credential.cluster.name} has gone ahead since this one was planned, so this one sent nothing`,
    { remedy: LEAVE_IT },
  );
}

/** The usual remedies, `steward init` or a rotation, would take the credential from under the other restore. */
export const withRaceExplained = (error: unknown): unknown =>
  error instanceof StewardError && (hasCode(error, 'denied') || hasCode(error, 'superseded'))
    ? error.withRemedy(
        `Another restore may have replaced the credential. ${LEAVE_IT} If there is none, check that the credential is a management token, and run it again.`,
      )
    : error;

export function explainRace(error: unknown): never {
  throw withRaceExplained(error);
}
