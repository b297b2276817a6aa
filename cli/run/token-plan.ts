import { SecretStore } from '../../lib/clients/aws/secrets.ts';
import { SECOND } from '../../lib/core/clock.ts';
import { hasCode, messageOf } from '../../lib/core/errors.ts';
import { withTimeLimit } from '../../lib/core/time-limit.ts';
import { sweepTokens } from '../../lib/deployment/sweep-tokens.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { selectClusters } from '../../lib/manifest/selection.ts';
import type { Change } from '../../lib/reconcile/plan.ts';
import type { Run } from '../../lib/run/run.ts';
import { sweep, sweepSummarySchema, type SweepSummary } from '../../lib/tokens/sweep.ts';
import type { PlanOptions } from './reconcile.ts';
import { hasManifest, runRemotely } from './remote.ts';

const PATIENCE = 5 * SECOND;

export interface TokenPlan {
  readonly tokens: readonly Change[];
  readonly warnings: readonly string[];
  readonly deployedDiffers?: boolean | undefined;
}

/** One call with little patience, or a plan with no way to AWS would wait for every secret in turn. */
async function requireAws({ clock, signal, log }: Run, secret: string): Promise<void> {
  const secrets = new SecretStore({ clock, log, signal: withTimeLimit(signal, PATIENCE) });
  await secrets.describe(secret).finally(() => secrets.close());
}

/** What the next sweep or deployment will do to tokens (O3). What cannot be read is only a warning. */
export async function planTokens(run: Run, loaded: LoadedManifest, options: PlanOptions): Promise<TokenPlan> {
  const { cluster, only, remote } = options;
  const none = { tokens: [], warnings: [] };
  const clusters = hasManifest(run) ? selectClusters(run.manifest, cluster) : [];
  const [first] = declaredTokens({ ...run.manifest, clusters });
  if (only || (hasManifest(run) && !first)) return none;

  const request = { cluster, dryRun: true };
  const sweeping: Promise<SweepSummary & Pick<TokenPlan, 'deployedDiffers'>> =
    remote || !first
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
        .map(({ subject, message }) => (message.startsWith(subject) ? message : `${subject}: ${message}`))
        .map((reason) => `The plan for tokens is incomplete. ${reason}`);
      return { tokens: changes, warnings: [...warnings, ...unplanned], deployedDiffers };
    },
    (error: unknown) =>
      !hasManifest(run) && hasCode(error, 'not-deployed') ? none : leftOut(messageOf(error)),
  );
}
