import type { Secret } from '../clients/aws/secrets.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Change } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { changeOf, willChange } from './changes.ts';
import { needsRotation, type Health } from './health.ts';
import { takeInventory, type TokenInventory } from './inventory.ts';
import { missingLinksIn } from './links.ts';
import { sweepOrphans, type OrphanOptions } from './orphans.ts';
import { mergeOutcomes, type Outcome } from './outcome.ts';
import { belongsTo } from './revocation.ts';
import { rotateTokens, type RotateOptions } from './rotate.ts';
import { warnOfSurvivors } from './survivors.ts';
import { examineToken, sweepToken, type ExaminedToken } from './sweep-token.ts';

/** What a sweep knows before it calls a cluster. */
export interface SweepContext extends OrphanOptions {
  /** Each token's secret, by the token's id. One that could not be described is left out. */
  readonly secrets: ReadonlyMap<string, Secret | 'missing'>;
  /** The tokens that this run was asked to rotate, and does not rotate again. */
  readonly asked: ReadonlySet<string>;
  readonly rotation: RotateOptions;
}

export interface SweptCluster extends Outcome {
  readonly inventory: TokenInventory;
  readonly examined: readonly ExaminedToken[];
  readonly health: ReadonlyMap<string, Health>;
  /** Only in a dry run. */
  readonly changes: readonly Change[];
}

export async function sweepEach(
  run: Run,
  tokens: readonly ExaminedToken[],
  dryRun: boolean,
): Promise<Outcome> {
  const sweepOne = (one: ExaminedToken): Promise<Partial<Outcome>> => sweepToken(run, one, dryRun);
  return mergeOutcomes([await attemptEach(run, tokens, ({ token }) => subjectOfToken(token), sweepOne)]);
}

export const rotateUnlessDry = async (
  run: Run,
  tokens: readonly DeclaredToken[],
  options: RotateOptions,
  dryRun: boolean,
): Promise<Outcome> =>
  dryRun ? mergeOutcomes([{ rotated: tokens.map(({ id }) => id) }]) : rotateTokens(run, tokens, options);

/** Names the tokens of a secret that holds no working one. No grace can end until it does (O7). */
function warnOfStranded(
  run: Run,
  token: DeclaredToken,
  inventory: TokenInventory,
  context: SweepContext,
): string[] {
  const secret = context.secrets.get(token.id);
  if (!secret) return [];
  const survivors =
    secret === 'missing'
      ? (inventory.bySecretName.get(token.secret) ?? []).filter(
          ({ manifest, secret: { accountRegion } }) =>
            manifest === run.manifest.name && accountRegion === (context.accountRegion ?? accountRegion),
        )
      : (inventory.bySecretName.get(secret.name) ?? []).filter((one) => belongsTo(secret, one));
  const introduction = `Earlier tokens of ${token.id} stay valid until it has been rotated. To end them sooner, run`;
  return warnOfSurvivors(introduction, survivors);
}

/** Sweeps one cluster, and waits for no other (S2). */
export async function sweepCluster(
  run: Run,
  cluster: Cluster,
  tokens: readonly DeclaredToken[],
  context: SweepContext,
): Promise<SweptCluster> {
  const { secrets, asked, rotation, dryRun } = context;
  const inventory = await takeInventory(run, cluster, tokens);
  const findMissing = missingLinksIn(run, cluster);
  const observed = tokens.flatMap((token) => {
    const secret = secrets.get(token.id);
    if (typeof secret !== 'object' || !inventory.covers(token)) return [];
    const listed = (inventory.bySecretName.get(secret.name) ?? []).filter((one) => belongsTo(secret, one));
    return { token, secret, listed };
  });
  const examination = await attemptEach(
    run,
    observed,
    ({ token }) => subjectOfToken(token),
    (one) => examineToken(run, one, findMissing, rotation),
  );
  const examined = examination.results;

  // A token's old ones go before its rotation, which starts a new grace. It waits for no other token's delivery.
  const isDue = ({ token, health }: ExaminedToken): boolean =>
    needsRotation(health.state) && !asked.has(token.id);
  const [due, others] = [examined.filter(isDue), examined.filter((one) => !isDue(one))];
  async function replaceDue(): Promise<Outcome> {
    const swept = await sweepEach(run, due, dryRun);
    const dueTokens = due.map(({ token }) => token);
    return mergeOutcomes([swept, await rotateUnlessDry(run, dueTokens, rotation, dryRun)]);
  }
  const work = await Promise.all([
    sweepEach(run, others, dryRun),
    replaceDue(),
    sweepOrphans(run, cluster, inventory, context),
  ]);
  const outcome = mergeOutcomes([{ failures: inventory.failures }, examination, ...work]);

  const health = new Map(examined.map((one) => [one.token.id, one.health]));
  for (const { id } of tokens) if (secrets.get(id) === 'missing') health.set(id, { state: 'missing' });
  const rotated = new Set(dryRun ? [] : outcome.rotated);
  for (const token of tokens) {
    if (!health.get(token.id)?.current && !rotated.has(token.id))
      outcome.warnings.push(...warnOfStranded(run, token, inventory, context));
  }

  const planned = await attemptEach(run, dryRun ? tokens : [], subjectOfToken, async (token) => {
    const found = health.get(token.id);
    if (!found || !willChange(found)) return [];
    // A cluster that cannot be read has been reported already.
    const missing = inventory.covers(token) ? await findMissing(token) : [];
    health.set(token.id, { ...found, missing });
    return changeOf(run, token, found, missing);
  });
  outcome.failures.push(...planned.failures);
  return { ...outcome, inventory, examined, health, changes: planned.results.flat() };
}
