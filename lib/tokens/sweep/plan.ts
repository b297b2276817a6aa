import { inCluster } from '../../core/failure.ts';
import { distinct } from '../../core/group-by.ts';
import type { Manifest } from '../../manifest/cluster.ts';
import { declaredTokens, subjectOfToken } from '../../manifest/declared-tokens.ts';
import { selectClusters } from '../../manifest/selection.ts';
import { mergePlans, planEach, type Plan, type Scope } from '../../reconcile/plan.ts';
import type { Reader } from '../../run/run.ts';
import { isDeclared } from '../links.ts';
import { belongsTo } from '../revocation.ts';
import type { Occasion } from '../rotation/aws-rotation.ts';
import { Rotations, type RotateOptions } from '../rotation/rotate.ts';
import { STATE, type TokenStep } from '../step.ts';
import { warnOfSurvivors } from '../survivors.ts';
import { changesTo } from '../terms.ts';
import { describeSecrets, takeInventory, type TokenInventory } from './inventory.ts';
import type { Observation } from './observation.ts';
import { planOrphans, warnOfEarlierCredentials } from './orphans.ts';
import { isRenamed, whyRotate, type Verdict } from './rules.ts';
import { statusOf, type Status } from './status.ts';
import { planDelivery, planRevocations, readUpkeep, type Upkeep } from './upkeep.ts';

export type TokenPlan = Plan<TokenStep, Status>;

export interface TokenScope extends Scope, RotateOptions {
  /** `routine`, unless a person or a deployment waits for the rotations. */
  readonly occasion?: Occasion | undefined;
  /** The ids of tokens that this run has rotated already. */
  readonly alreadyRotated?: readonly string[] | undefined;
  /** The ARN of anything in this run's account and region. */
  readonly arn?: string;
}

interface Context {
  readonly manifest: Manifest;
  readonly now: number;
  readonly scope: TokenScope;
  readonly rotations: Rotations;
}

function planRotation(
  { manifest, scope, rotations }: Context,
  observed: Observation,
  { state }: Verdict,
): TokenStep {
  const { token, secret, current, stored, missing = [] } = observed;
  const undeclared = missing.filter((link) => !isDeclared(manifest, token, link)).map(({ grant }) => grant);
  const blocked = `It names ${undeclared.join(' and ')}, which ${token.cluster.name} lacks and the manifest does not declare. Correct the name, or declare it.`;
  const waiting = 'Its secret does not exist. A deployment makes it, and so does `steward apply --create`.';
  const change = {
    action: current ? 'update' : 'create',
    fields: [...changesTo(token, current, stored), { field: STATE, before: state, after: 'healthy' }],
    ...(undeclared.length > 0 && { blocked }),
    ...(state === 'missing' && !rotations.makesSecretOf(token) && { waiting }),
  } satisfies Partial<TokenStep['change']>;
  return {
    ...rotations.step(token, change, scope.occasion ?? 'routine'),
    rotates: { token, secretArn: secret?.arn },
  };
}

/** Decides all that is done for one declared token. */
export function planToken(context: Context, observed: Observation, upkeep: Upkeep): TokenPlan {
  const { manifest, now, scope, rotations } = context;
  const { token, secret, current, listed, obstacle, warnings = [] } = observed;
  const verdict = whyRotate(observed, manifest, now);
  const steps = [...planDelivery(observed, upkeep), ...planRevocations(observed, upkeep, now)];
  // No grace can end while the secret holds no working token (O7).
  const stranded = warnOfSurvivors(
    `Earlier tokens of ${token.id} stay valid until it has been rotated. To end them sooner, run`,
    current || obstacle?.state === 'unknown' ? [] : listed,
  );
  const takeover = `${secret?.name} holds a token of the manifest ${current?.manifest}, which a rotation replaces. Unless this is that manifest under a new name, give ${token.id} a secret of its own.`;
  const rotates = verdict !== undefined && !scope.alreadyRotated?.includes(token.id);
  const isMended = verdict?.state === 'missing' && rotations.makesSecretOf(token);
  return {
    // The rotation comes last, since it starts a new grace.
    steps: rotates
      ? [{ ...planRotation(context, observed, verdict), after: steps, unlessMade: stranded }, ...steps]
      : steps,
    checks: [statusOf(manifest, observed, upkeep, verdict)],
    warnings: [
      ...warnings,
      ...(isRenamed(observed, manifest.name) ? [takeover] : []),
      ...(rotates ? [] : stranded),
    ],
    failures: [isMended ? undefined : obstacle?.failure, upkeep.failure].filter((one) => one !== undefined),
  };
}

/** A token whose declaration has moved to another cluster, with the old tokens that it left behind. */
function leftBehind(inventories: readonly TokenInventory[], observed: Observation): Observation[] {
  const { secret } = observed;
  if (!secret) return [];
  // Two regions both list a global token.
  const known = new Set(observed.listed.map(({ accessor }) => accessor));
  const everywhere = inventories.flatMap(({ bySecretName }) => bySecretName.get(secret.name) ?? []);
  const listed = distinct(everywhere, ({ accessor }) => accessor).filter(
    (one) => belongsTo(secret, one) && !known.has(one.accessor),
  );
  return listed.length > 0 ? [{ ...observed, listed }] : [];
}

/** The tokens that no declaration of their own cluster covers. */
async function planRest(reader: Reader, inventories: readonly TokenInventory[]): Promise<TokenPlan> {
  const moved = inventories.flatMap(({ tokens }) =>
    tokens.flatMap((observed) => leftBehind(inventories, observed)),
  );
  const inUse = async ({ listed: [old] }: Observation): Promise<string | undefined> =>
    inventories.find(({ cluster }) => cluster === old?.cluster)?.inUse();
  return mergePlans<TokenStep, Status>([
    await planEach(
      reader,
      moved,
      ({ token }) => subjectOfToken(token),
      async (observed) => {
        const upkeep = await readUpkeep(reader, observed, () => inUse(observed));
        return { steps: planRevocations(observed, upkeep, reader.secrets.now()) };
      },
    ),
    await planOrphans(reader, inventories),
    await planEach(
      reader,
      inventories,
      ({ cluster }) => inCluster(cluster),
      (one) => warnOfEarlierCredentials(reader, one),
    ),
    { failures: inventories.flatMap(({ failures }) => failures) },
  ]);
}

/**
 * The plan, in parts that can each be applied as soon as it is ready. No cluster waits for another, and no rotation for
 * the deliveries of a token that needs none (S2).
 */
export function planInParts(reader: Reader, scope: TokenScope): Promise<TokenPlan>[] {
  const { manifest } = reader;
  const clusters = selectClusters(manifest, scope.cluster);
  const rotations = new Rotations(scope);
  const secrets = describeSecrets(reader, clusters, scope.arn);
  const inventories = clusters.map(async (cluster) => {
    const inventory = await takeInventory(reader, cluster, await secrets, scope.rotator.findRefusal);
    return { ...inventory, now: reader.secrets.now() };
  });

  async function planThose(reading: (typeof inventories)[number], needRotation: boolean): Promise<TokenPlan> {
    const { tokens, inUse, now } = await reading;
    const chosen = tokens.filter(
      (observed) => (whyRotate(observed, manifest, now) !== undefined) === needRotation,
    );
    return planEach(
      reader,
      chosen,
      ({ token }) => subjectOfToken(token),
      async (observed) =>
        planToken({ manifest, now, scope, rotations }, observed, await readUpkeep(reader, observed, inUse)),
    );
  }
  return [
    ...inventories.flatMap((reading) => [planThose(reading, true), planThose(reading, false)]),
    Promise.all(inventories).then((all) => planRest(reader, all)),
  ];
}

/** One plan, or one result, of all the parts, with the tokens in the manifest's order. */
export function joinParts<S extends TokenStep>(
  manifest: Manifest,
  parts: readonly Plan<S, Status>[],
): Plan<S, Status> {
  const whole = mergePlans(parts);
  const statuses = new Map(whole.checks.map((status) => [status.token, status]));
  return { ...whole, checks: declaredTokens(manifest).flatMap(({ id }) => statuses.get(id) ?? []) };
}

export const planTokens = async (reader: Reader, scope: TokenScope): Promise<TokenPlan> =>
  joinParts(reader.manifest, await Promise.all(planInParts(reader, scope)));
