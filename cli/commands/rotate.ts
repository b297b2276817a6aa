import { StewardError } from '../../lib/core/errors.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { selectTokens } from '../../lib/manifest/selection.ts';
import type { Run } from '../../lib/run/run.ts';
import { mergeOutcomes, type Outcome } from '../../lib/tokens/outcome.ts';
import { rotateTokens, type RotateOptions } from '../../lib/tokens/rotate.ts';
import { sweepSummarySchema } from '../../lib/tokens/sweep.ts';
import { withRun } from '../run/command-run.ts';
import { warnIfStale } from '../run/deployed-manifest.ts';
import { hasManifest, runRemotely } from '../run/remote.ts';
import { stopGracefully } from '../run/signals.ts';
import { present, type Globals } from '../views/terminal.ts';
import { renderWork } from '../views/tokens.ts';

/** The function sweeps once it has rotated them, so it is kept to their cluster if they have only one. */
async function rotateRemotely(
  run: Run,
  loaded: LoadedManifest,
  ids: readonly string[],
  { revokeOld }: RotateOptions,
): Promise<Outcome> {
  const [only, another] = new Set(ids.map((id) => id.split('/')[0]));
  const request = { rotate: ids, revokeOld, cluster: another ? undefined : only };
  return mergeOutcomes([await runRemotely(run, loaded, sweepTokens, request, sweepSummarySchema)]);
}

/** With no manifest at hand, the function says which tokens there are, and checks the ones that were named. */
async function deployedIds(
  run: Run,
  loaded: LoadedManifest,
  named: readonly string[],
): Promise<readonly string[]> {
  if (named.length > 0) return named;
  const { tokens } = await runRemotely(run, loaded, sweepTokens, { dryRun: true }, sweepSummarySchema);
  return tokens.map(({ token }) => token);
}

export async function rotate(
  globals: Globals,
  ids: readonly string[],
  options: RotateOptions & { all?: boolean; remote?: boolean },
): Promise<void> {
  if (Boolean(options.all) === ids.length > 0) {
    throw new StewardError(
      'usage',
      'Name the tokens to rotate, as CLUSTER/TOKEN, or pass --all, but not both.',
    );
  }
  await withRun(globals, async (run, loaded) => {
    const show = (outcome: Outcome): void => present(globals, outcome, renderWork);
    if (!hasManifest(run))
      return show(await rotateRemotely(run, loaded, await deployedIds(run, loaded, ids), options));
    const tokens = options.all ? declaredTokens(run.manifest) : selectTokens(run.manifest, ids);
    const selected = tokens.map(({ id }) => id);
    if (options.remote) return show(await rotateRemotely(run, loaded, selected, options));
    stopGracefully(run);
    // Side by side, since a leak must not wait for the deployment's answer.
    const [outcome, warnings] = await Promise.all([
      rotateTokens(run, tokens, options),
      warnIfStale(run, loaded),
    ]);
    return show(mergeOutcomes([outcome, { warnings }]));
  });
}
