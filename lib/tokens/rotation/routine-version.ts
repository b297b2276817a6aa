import type { Secret } from '../../clients/aws/secrets.ts';
import { MINUTE } from '../../core/clock.ts';
import { digest } from '../../core/digest.ts';
import { StewardError } from '../../core/errors.ts';
import type { DeclaredToken } from '../../manifest/declared-tokens.ts';
import type { Run } from '../../run/run.ts';

/** A secret holds 100 versions, and loses none that is under a day old. */
const PERIOD = 30 * MINUTE;

/** The id of a rotation that nobody asked for. Every sweep of a half hour chooses the same, so they add one version. */
export const routineVersion = (
  run: Run,
  { cluster, spec }: DeclaredToken,
  { arn, current }: Secret,
): string => digest([arn, current, cluster.address, spec, Math.floor(run.secrets.now() / PERIOD)], 32);

/** A version cannot be written twice, so one that has lost its label leaves nothing to attempt again. */
export async function requireNotGivenUp(
  run: Run,
  token: DeclaredToken,
  { arn, name }: Secret,
  version: string,
): Promise<void> {
  if (!(await run.secrets.read(arn, version))) return;
  const now = await run.secrets.describe(arn);
  if (now?.pending === version || now?.current === version) return;
  throw new StewardError('rotation-failed', `The last rotation of ${name} was given up`, {
    remedy: `Its \`Token Rotation Failed\` event says why. A sweep tries once in each half hour, and \`steward rotate ${token.id}\` at once.`,
  });
}
