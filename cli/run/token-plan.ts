import { SecretStore } from '../../lib/clients/aws/secrets.ts';
import { SECOND } from '../../lib/core/clock.ts';
import { messageOf } from '../../lib/core/errors.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { selectClusters } from '../../lib/manifest/selection.ts';
import type { Change } from '../../lib/reconcile/plan.ts';
import type { Run } from '../../lib/run/run.ts';
import { sweep, sweepSummarySchema, type SweepSummary } from '../../lib/tokens/sweep.ts';
import type { PlanOptions } from './reconcile.ts';
import { runRemotely } from './remote.ts';

const PATIENCE = 5 * SECOND;

export interface TokenPlan {
  readonly tokens: readonly Change[];
  readonly warnings: readonly string[];
  readonly deployedDiffers?: boolean | undefined;
}

/** One call with little patience, or a plan with no way to AWS would wait for every secret in turn. */
async function requireAws({ clock, signal }: Run, secret: string): Promise<void> {
  const secrets = new SecretStore({
    clock,
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]),
  });
  await secrets.describe(secret).finally(() => secrets.close());
}

/** What the next sweep or deployment will do to tokens (O3). What cannot be read is only a warning. */
export async function planTokens(run: Run, loaded: LoadedManifest, options: PlanOptions): Promise<TokenPlan> {
  const { cluster, only, remote } = options;
  const [first] = declaredTokens({ ...run.manifest, clusters: selectClusters(run.manifest, cluster) });
  if (only || !first) return { tokens: [], warnings: [] };

  const request = { cluster, dryRun: true };
  const sweeping: Promise<SweepSummary & Pick<TokenPlan, 'deployedDiffers'>> = remote
    ? runRemotely(run, loaded, sweepTokens, request, sweepSummarySchema)
    : requireAws(run, first.secret).then(() => sweep(run, request));
  const leftOut = (reason: string): TokenPlan => ({
    tokens: [],
    warnings: [`Tokens are left out of this plan. ${reason}`],
  });
  return sweeping.then(
    ({ changes, warnings, failures, deployedDiffers }) => {
      if (!changes)
        return { ...leftOut('The deployed functions are too old to plan them.'), deployedDiffers };
      // A deployment makes a secret that is missing.
      const unplanned = failures
        .filter(({ code }) => code !== 'missing-secret')
        .map(({ subject, message }) => `The plan for tokens is incomplete. ${subject}: ${message}`);
      return { tokens: changes, warnings: [...warnings, ...unplanned], deployedDiffers };
    },
    (error: unknown) => leftOut(messageOf(error)),
  );
}
