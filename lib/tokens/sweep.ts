import * as z from 'zod';
import { accountRegionOf } from '../clients/aws/secret-arn.ts';
import { failureSchema, type Failure } from '../core/failure.ts';
import { declaredTokens, subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { selectClusters, selectTokens } from '../manifest/selection.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { needsRotation, statusOf, statusSchema, type Health } from './health.ts';
import { takeInventory, type TokenInventory } from './inventory.ts';
import { accountRegionOfCredentials, findOrphans, revokeOrphans, type Orphans } from './orphans.ts';
import { belongsTo, revocationSchema } from './revocation.ts';
import { rotateTokens, type RotateOptions, type RotateSummary } from './rotate.ts';
import { secretOf } from './secret.ts';
import { sweepToken, type ObservedToken } from './sweep-token.ts';

export const sweepSummarySchema = z.object({
  /** As the sweep found them. */
  tokens: z.array(statusSchema),
  rotated: z.array(z.string()),
  revoked: z.array(revocationSchema),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});

/** In a dry run, `rotated` and `revoked` are what a real one would do. */
export type SweepSummary = z.output<typeof sweepSummarySchema>;

export interface SweepOptions extends Pick<RotateOptions, 'revokeOld' | 'throughAwsOnly'> {
  readonly cluster?: string | undefined;
  readonly dryRun?: boolean | undefined;
  /** Tokens to rotate whatever their state. `revokeOld` applies to these alone. */
  readonly rotate?: readonly string[];
  /** The account and region of this run, as any ARN in them. */
  readonly arn?: string;
  /** A deployment waits for this run, which then waits as long as it can for each rotation. */
  readonly isDeployment?: boolean;
}

/** Gives each token its part of the inventory, and leaves out those whose listing failed. */
const withListings = (
  found: readonly Omit<ObservedToken, 'listed'>[],
  inventory: TokenInventory,
): ObservedToken[] =>
  found
    .filter(({ token }) => inventory.covers(token))
    .map(({ token, secret }) => {
      const listed = (inventory.bySecretName.get(secret.name) ?? []).filter((one) => belongsTo(secret, one));
      return { token, secret, listed };
    });

const healthOfMissing = (failures: readonly Failure[]): [string, Health][] =>
  failures
    .filter(({ code }) => code === 'missing-secret' || code === 'deleted-secret')
    .map(({ subject }) => [subject, { state: 'missing' }]);

async function sweepOrphans(
  run: Run,
  orphans: readonly Orphans[],
  dryRun: boolean,
): Promise<Pick<SweepSummary, 'revoked' | 'warnings' | 'failures'>> {
  const warnings: string[] = [];
  const { results, failures } = await attemptEach(
    run,
    orphans,
    ({ name, tokens: [first] }) => ({ cluster: first?.cluster.name, subject: name }),
    async (group) => {
      const revoked = await revokeOrphans(run, group, dryRun);
      if (!revoked)
        warnings.push(`The secret ${group.name} is no longer declared. Delete it, and its token is revoked.`);
      return revoked ?? [];
    },
  );
  return { revoked: results.flat(), warnings, failures };
}

async function rotateUnlessDry(
  run: Run,
  tokens: readonly DeclaredToken[],
  options: RotateOptions & Pick<SweepOptions, 'dryRun'>,
): Promise<RotateSummary> {
  if (options.dryRun) return { rotated: tokens.map(({ id }) => id), revoked: [], failures: [] };
  return rotateTokens(run, tokens, options);
}

/** Revokes what is past its grace, rotates what needs it, and reports each token's health. */
export async function sweep(run: Run, options: SweepOptions = {}): Promise<SweepSummary> {
  const { dryRun = false, throughAwsOnly, revokeOld } = options;
  const clusters = selectClusters(run.manifest, options.cluster);
  const tokens = declaredTokens({ ...run.manifest, clusters });
  const asked = selectTokens({ ...run.manifest, clusters }, options.rotate ?? []);

  // Secrets first: then whatever they name as current was minted before the lists were made.
  const secrets = await attemptEach(run, tokens, subjectOfToken, async (token) => ({
    token,
    secret: await secretOf(run, token),
  }));
  const inventory = await takeInventory(run, clusters, tokens);

  const health = new Map(healthOfMissing(secrets.failures));
  const healthOf = ({ id }: DeclaredToken): Health => health.get(id) ?? { state: 'unknown' };
  const swept = await attemptEach(
    run,
    withListings(secrets.results, inventory),
    ({ token }) => subjectOfToken(token),
    (one) => sweepToken(run, one, health, dryRun),
  );

  // A secret that was found by its name is in this run's account and region.
  const arn =
    options.arn ?? secrets.results.find(({ token, secret }) => token.secret === secret.name)?.secret.arn;
  const accountRegion = arn ? accountRegionOf(arn) : await accountRegionOfCredentials(run, clusters);
  const orphans = await sweepOrphans(run, findOrphans(run, inventory, accountRegion), dryRun);

  const askedIds = new Set(asked.map(({ id }) => id));
  const due = tokens.filter((token) => !askedIds.has(token.id) && needsRotation(healthOf(token).state));
  const rotations = [
    await rotateUnlessDry(run, due, { dryRun, throughAwsOnly, isRoutine: !options.isDeployment }),
    await rotateUnlessDry(run, asked, { dryRun, throughAwsOnly, revokeOld }),
  ];

  return {
    tokens: tokens.map((token) => statusOf(token, healthOf(token))),
    rotated: rotations.flatMap(({ rotated }) => rotated),
    revoked: [...swept.results.flat(), ...[orphans, ...rotations].flatMap(({ revoked }) => revoked)],
    warnings: orphans.warnings,
    failures: [secrets, inventory, swept, orphans, ...rotations].flatMap(({ failures }) => failures),
  };
}
