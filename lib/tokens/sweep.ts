import * as z from 'zod';
import { accountRegionOf } from '../clients/aws/secret-arn.ts';
import type { Secret } from '../clients/aws/secrets.ts';
import { failureSchema } from '../core/failure.ts';
import { declaredTokens, subjectOfToken } from '../manifest/declared-tokens.ts';
import { selectClusters, selectTokens } from '../manifest/selection.ts';
import { changeSchema } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { changeOfRevocation } from './changes.ts';
import { explain } from './explanation.ts';
import { statusOf, statusSchema } from './health.ts';
import { accountRegionOfCredentials } from './orphans.ts';
import { mergeOutcomes } from './outcome.ts';
import { belongsTo, revocationSchema } from './revocation.ts';
import type { RotateOptions } from './rotate.ts';
import { secretOf } from './secret.ts';
import {
  rotateUnlessDry,
  sweepCluster,
  sweepEach,
  type SweepContext,
  type SweptCluster,
} from './sweep-cluster.ts';
import type { ExaminedToken } from './sweep-token.ts';

export const sweepSummarySchema = z.object({
  /** As the sweep found them. */
  tokens: z.array(statusSchema),
  /** In a dry run, what a real one would do, field by field. The first release's function has none. */
  changes: z.array(changeSchema).optional(),
  rotated: z.array(z.string()),
  revoked: z.array(revocationSchema),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});

/** In a dry run, `rotated` and `revoked` are what a real one would do. */
export type SweepSummary = z.output<typeof sweepSummarySchema>;

export interface SweepOptions extends Pick<RotateOptions, 'force' | 'revokeOld' | 'throughAwsOnly'> {
  readonly cluster?: string | undefined;
  readonly dryRun?: boolean | undefined;
  /** Tokens to rotate first, whatever their state. `revokeOld` applies to these alone. */
  readonly rotate?: readonly string[];
  /** The account and region of this run, as any ARN in them. */
  readonly arn?: string;
  /** A deployment waits for this run, which then waits as long as it can for each rotation. */
  readonly isDeployment?: boolean;
}

/** Each token whose declaration has moved to another cluster, with the old tokens that it left behind. */
function leftBehind(swept: readonly SweptCluster[]): ExaminedToken[] {
  return swept.flatMap(({ examined, rotated }) =>
    examined.flatMap((one) => {
      const everywhere = swept.flatMap(({ inventory }) => inventory.bySecretName.get(one.secret.name) ?? []);
      // Two regions both list a global token.
      const others = new Map(everywhere.map((token) => [token.accessor, token]));
      for (const { accessor } of one.listed) others.delete(accessor);
      const listed = [...others.values()].filter((token) => belongsTo(one.secret, token));
      return listed.length > 0 && !rotated.includes(one.token.id) ? { ...one, listed } : [];
    }),
  );
}

/** Revokes what is past its grace, rotates what needs it, and reports each token's health. */
export async function sweep(run: Run, options: SweepOptions = {}): Promise<SweepSummary> {
  const { dryRun = false, force, throughAwsOnly, revokeOld } = options;
  const clusters = selectClusters(run.manifest, options.cluster);
  const tokens = declaredTokens({ ...run.manifest, clusters });
  const asked = selectTokens({ ...run.manifest, clusters }, options.rotate ?? []);

  // A leak goes before all other work (O5).
  const onRequest = await rotateUnlessDry(run, asked, { force, throughAwsOnly, revokeOld }, dryRun);

  // Secrets before lists: then whatever they name as current was minted before the lists were made.
  const described = await attemptEach(run, tokens, subjectOfToken, async (token) => ({
    token,
    secret: await secretOf(run, token),
  }));
  const secrets = new Map<string, Secret | 'missing'>(
    described.results.map(({ token, secret }) => [token.id, secret]),
  );
  for (const { subject, code } of described.failures)
    if (code === 'missing-secret' || code === 'deleted-secret') secrets.set(subject, 'missing');

  // A secret that was found by its name is in this run's account and region.
  const arn =
    options.arn ?? described.results.find(({ token, secret }) => token.secret === secret.name)?.secret.arn;
  const context: SweepContext = {
    dryRun,
    secrets,
    accountRegion: arn ? accountRegionOf(arn) : await accountRegionOfCredentials(run, clusters),
    asked: new Set(asked.map(({ id }) => id)),
    taken: new Set(),
    rotation: { force, throughAwsOnly, isRoutine: !options.isDeployment },
  };
  const swept = await Promise.all(
    clusters.map((cluster) =>
      sweepCluster(run, cluster, declaredTokens({ ...run.manifest, clusters: [cluster] }), context),
    ),
  );
  const moved = await sweepEach(run, leftBehind(swept), dryRun);

  const outcome = mergeOutcomes([onRequest, { failures: described.failures }, ...swept, moved]);
  const health = new Map(swept.flatMap((cluster) => [...cluster.health]));
  const changes = [
    ...swept.flatMap((cluster) => cluster.changes),
    ...outcome.revoked.map(changeOfRevocation),
  ];
  return {
    tokens: tokens.map((token) => {
      const found = health.get(token.id) ?? { state: 'unknown' };
      const status = statusOf(token, found);
      if (!dryRun || status.healthy) return status;
      return { ...status, ...explain(run, token, found, secrets.get(token.id), outcome.failures) };
    }),
    ...(dryRun && { changes }),
    ...outcome,
  };
}
