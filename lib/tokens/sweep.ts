import * as z from 'zod';
import { homeOf } from '../clients/aws/secret-arn.ts';
import type { Secret } from '../clients/aws/secrets.ts';
import { failureSchema, type Failure } from '../core/failure.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { declaredTokens, subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { selectClusters, selectTokens } from '../manifest/selection.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { takeCensus } from './census.ts';
import { needsRotation, statusOf, statusSchema } from './health.ts';
import { findOrphans, homeOfCredentials, revokeOrphans } from './orphans.ts';
import { belongsTo, revocationSchema, type Revocation } from './revocation.ts';
import { rotateEach, type RotateOptions } from './rotate-each.ts';
import { secretOf } from './rotate.ts';
import { examine, tend, type Finding, type Holding } from './tend.ts';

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
}

/** Where this run is: told, or shown by any secret that was found by its name. */
async function homeOfRun(
  run: Run,
  clusters: readonly Cluster[],
  secrets: readonly { token: DeclaredToken; secret: Secret }[],
  arn?: string,
): Promise<string | undefined> {
  const known = arn ?? secrets.find(({ token, secret }) => token.secret === secret.name)?.secret.arn;
  return known ? homeOf(known) : homeOfCredentials(run, clusters);
}

/** Revokes what is past its grace, rotates what needs it, and reports each token's health. */
export async function sweep(run: Run, options: SweepOptions = {}): Promise<SweepSummary> {
  const { dryRun = false, throughAwsOnly = false } = options;
  const clusters = selectClusters(run.manifest, options.cluster);
  const tokens = declaredTokens({ ...run.manifest, clusters });
  const asked = selectTokens({ ...run.manifest, clusters }, options.rotate ?? []);

  // Secrets first: then whatever they name as current was minted before the lists were made.
  const secrets = await attemptEach(run, tokens, subjectOfToken, async (token) => ({
    token,
    secret: await secretOf(run, token),
  }));
  const census = await takeCensus(run, clusters, tokens);
  const holdings = secrets.results
    .filter(({ token }) => census.covers(token))
    .map(({ token, secret }): Holding => {
      const listed = (census.bySecretName.get(secret.name) ?? []).filter((one) => belongsTo(secret, one));
      return { token, secret, listed };
    });

  const findings = new Map<string, Finding>();
  const tended = await attemptEach(
    run,
    holdings,
    ({ token }) => subjectOfToken(token),
    async (holding): Promise<Revocation[]> => {
      const { state, current } = await examine(run, holding);
      findings.set(holding.token.id, { state, ...(current && { current }) });
      if (!current) return [];
      const { wasUndelivered, revoked } = await tend(run, holding, current, dryRun);
      if (wasUndelivered && !needsRotation(state))
        findings.set(holding.token.id, { state: 'undelivered', current });
      return revoked;
    },
  );

  const warnings: string[] = [];
  const orphans = findOrphans(run, census, await homeOfRun(run, clusters, secrets.results, options.arn));
  const cleared = await attemptEach(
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

  const askedIds = new Set(asked.map(({ id }) => id));
  const ailing = tokens.filter(
    ({ id }) => !askedIds.has(id) && needsRotation(findings.get(id)?.state ?? 'unknown'),
  );
  const rotations = dryRun
    ? [{ rotated: [...ailing, ...asked].map(({ id }) => id), revoked: [], failures: [] }]
    : [
        await rotateEach(run, ailing, { throughAwsOnly }),
        await rotateEach(run, asked, { throughAwsOnly, revokeOld: options.revokeOld }),
      ];

  const missing = new Set(
    secrets.failures.filter(({ code }) => code.endsWith('-secret')).map(({ subject }) => subject),
  );
  return {
    tokens: tokens.map((token) => {
      const { state = missing.has(token.id) ? 'missing' : 'unknown', current } = findings.get(token.id) ?? {};
      return statusOf(token, state, current);
    }),
    rotated: rotations.flatMap(({ rotated }) => rotated),
    revoked: [...tended.results, ...cleared.results, ...rotations.map(({ revoked }) => revoked)].flat(),
    warnings,
    failures: [secrets, census, tended, cleared, ...rotations].flatMap(
      ({ failures }): readonly Failure[] => failures,
    ),
  };
}
