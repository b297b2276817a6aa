import { StewardError } from '../../lib/core/errors.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { selectTokens } from '../../lib/manifest/selection.ts';
import type { Run } from '../../lib/run/run.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import { workOf, workSchema, type Work } from '../../lib/tokens/step.ts';
import { rotateTokens, sweepSummarySchema } from '../../lib/tokens/sweep/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { warnOfStaleCopies } from '../run/copies.ts';
import { compareWithDeployed } from '../run/deployed-manifest.ts';
import { hasManifest, runRemotely } from '../run/remote.ts';
import { stopGracefully } from '../run/signals.ts';
import { confirm } from '../views/confirm.ts';
import { present, type Globals } from '../views/terminal.ts';
import { renderWork } from '../views/tokens.ts';

type RotateFlags = Partial<
  Record<'all' | 'create' | 'revokeOld' | 'remote' | 'force' | 'overwrite' | 'yes', boolean>
>;

/** With no manifest at hand, the function says which tokens there are, and checks the ones that were named. */
async function chosenIds(
  run: Run,
  loaded: LoadedManifest,
  named: readonly string[],
): Promise<readonly string[]> {
  if (named.length > 0)
    return hasManifest(run) ? selectTokens(run.manifest, named).map(({ id }) => id) : named;
  if (hasManifest(run)) return declaredTokens(run.manifest).map(({ id }) => id);
  const { tokens } = await runRemotely(run, loaded, sweepTokens, { dryRun: true }, sweepSummarySchema);
  return tokens.map(({ token }) => token);
}

export async function rotate(globals: Globals, ids: readonly string[], options: RotateFlags): Promise<void> {
  const { create, revokeOld, force, overwrite } = options;
  if (Boolean(options.all) === ids.length > 0) {
    throw new StewardError(
      'usage',
      'Name the tokens to rotate, as CLUSTER/TOKEN, or pass --all, but not both.',
    );
  }
  if (options.all && revokeOld && !options.yes && process.stdin.isTTY)
    await confirm('Every consumer is refused until it reads its token again. Revoke all tokens now?');
  const work = await withRun(globals, async (run, loaded): Promise<Work> => {
    if (options.remote) {
      const chosen = await chosenIds(run, loaded, ids);
      // The function sweeps once it has rotated them, so it is kept to their cluster if they have only one.
      const [only, another] = new Set(chosen.map((id) => id.split('/')[0]));
      const request = { rotate: chosen, revokeOld, cluster: another ? undefined : only };
      return runRemotely(run, loaded, sweepTokens, request, workSchema);
    }
    const tokens = options.all ? declaredTokens(run.manifest) : selectTokens(run.manifest, ids);
    stopGracefully(run);
    // Side by side, since a leak must not wait for the deployment's answer.
    const comparing = force ? undefined : compareWithDeployed(run, loaded);
    const isStale = comparing?.then((deployed) => deployed.isStale);
    const result = await rotateTokens(run, tokens, { rotator: byCli(overwrite), create, revokeOld, isStale });
    const warnings = [
      ...((await comparing)?.warnings ?? []),
      ...((await isStale)
        ? ['Nothing was delivered by this checkout. The deployed functions deliver to their own places.']
        : []),
    ];
    const done = workOf(result);
    const ofCopies = revokeOld ? warnOfStaleCopies(run.manifest, done.rotated) : [];
    return { ...done, warnings: [...done.warnings, ...warnings, ...ofCopies] };
  });
  present(globals, work, renderWork);
}
