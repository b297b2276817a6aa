import type { Stranger } from '../../clients/issuer.ts';
import { inCluster } from '../../core/failure.ts';
import { distinct } from '../../core/group-by.ts';
import type { Cluster, Manifest } from '../../manifest/cluster.ts';
import { declaredTokens, subjectOfToken, unscheduledCredentials } from '../../manifest/declared-tokens.ts';
import { deliveryLinesOf } from '../../manifest/deliveries.ts';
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
import { planIssued } from './issued.ts';
import { markRotations } from './marks.ts';
import type { Observation } from './observation.ts';
import { findUndeclared, planOrphans, warnOfEarlierCredentials } from './orphans.ts';
import { Places } from './places.ts';
import { whyRotate, type Verdict } from './rules.ts';
import { statusOf, type Status } from './status.ts';
import { planDelivery, planRevocations, readOutgoing, readUpkeep, type Upkeep } from './upkeep.ts';

export type TokenPlan = Plan<TokenStep, Status>;

export interface TokenScope extends Scope, RotateOptions {
  /** `routine`, unless a person or a deployment waits for the rotations. */
  readonly occasion?: Occasion | undefined;
  /** The ids of tokens that this run has rotated already. */
  readonly alreadyRotated?: readonly string[] | undefined;
  /** The ARN of anything in this run's account and region. */
  readonly arn?: string;
  /** Told of each as the clusters are listed. */
  readonly onStranger?: ((cluster: Cluster, token: Stranger) => void) | undefined;
}

interface Context {
  readonly manifest: Manifest;
  readonly now: number;
  readonly scope: TokenScope;
  readonly rotations: Rotations;
}

function planRotation(
  { manifest, now, scope, rotations }: Context,
  observed: Observation,
  { state }: Verdict,
): TokenStep {
  const { token, secret, current, restored, stored, missing = [] } = observed;
  const undeclared = missing.filter((link) => !isDeclared(manifest, token, link)).map(({ grant }) => grant);
  const blocked = `It names ${undeclared.join(' and ')}, which ${token.cluster.name} lacks and the manifest does not declare. Correct the name, or declare it.`;
  const waiting = 'Its secret does not exist. A deployment makes it, and so does `steward apply --create`.';
  const needsOnlySync = restored !== undefined && !whyRotate({ ...observed, current: restored }, now);
  const change = {
    action: current ? 'update' : 'create',
    fields: [...changesTo(token, current, stored), { field: STATE, before: state, after: 'healthy' }],
    ...(undeclared.length > 0 && { blocked }),
    ...(state === 'missing' && !rotations.makesSecretOf(token) && { waiting }),
    ...(needsOnlySync && { waiting: 'It lacks only a policy, which the sync puts back.' }),
  } satisfies Partial<TokenStep['change']>;
  return {
    ...rotations.step(token, change, scope.occasion ?? 'routine'),
    rotates: { token, secretArn: secret?.arn },
  };
}

/** No grace can end while the secret holds no working token of this manifest's (O7). */
function warnOfStranded({ token, current, listed, obstacle }: Observation): string[] {
  if (current || listed.length === 0 || obstacle?.state === 'unknown') return [];
  if (!obstacle)
    return warnOfSurvivors(
      `Earlier tokens of ${token.id} stay valid until it has been rotated. To end them sooner, run`,
      listed,
    );
  return [
    `Consumers of ${token.id} may still use ${listed.map(({ accessor }) => accessor).join(' or ')}, so nothing is revoked until its secret is in order, and the grace after the next rotation is over.`,
  ];
}

function warnOfFormerPlaces({ token, stored }: Observation): string[] {
  const declared = deliveryLinesOf(token);
  return (stored?.delivered_to ?? [])
    .filter((place) => !declared.includes(place))
    .map(
      (place) =>
        `${token.id} is no longer delivered to ${place}. The copy there stays, and stops working when the grace is over.`,
    );
}

/** Decides all that is done for one declared token. */
export function planToken(context: Context, observed: Observation, upkeep: Upkeep): TokenPlan {
  const { manifest, now, scope, rotations } = context;
  const { token, obstacle, warnings = [] } = observed;
  const verdict = whyRotate(observed, now);
  const steps = [...planDelivery(observed, upkeep), ...planRevocations(observed, upkeep.outgoing)];
  const stranded = warnOfStranded(observed);
  const rotates = verdict !== undefined && !scope.alreadyRotated?.includes(token.id);
  const isMended = verdict?.state === 'missing' && rotations.makesSecretOf(token);
  return {
    // The rotation comes last, since it starts a new grace.
    steps: rotates
      ? [{ ...planRotation(context, observed, verdict), after: steps, unlessMade: stranded }, ...steps]
      : steps,
    checks: [statusOf(manifest, observed, upkeep, verdict)],
    warnings: [...warnings, ...warnOfFormerPlaces(observed), ...(rotates ? [] : stranded)],
    failures: [...(obstacle && !isMended ? [obstacle.failure] : []), ...upkeep.failures],
  };
}

/** The tokens of declarations that have moved to another cluster, which they left behind in this one. */
function leftBehind(inventory: TokenInventory, all: readonly Observation[]): Observation[] {
  return all.flatMap((observed) => {
    const { secret } = observed;
    // Two regions both list a global token.
    const known = new Set(observed.listed.map(({ accessor }) => accessor));
    const namesakes = secret ? (inventory.bySecretName.get(secret.name) ?? []) : [];
    const listed = namesakes.filter((one) => secret && belongsTo(secret, one) && !known.has(one.accessor));
    return listed.length > 0 ? [{ ...observed, listed }] : [];
  });
}

/** The tokens that no declaration of their own cluster covers. */
async function planRest(
  reader: Reader,
  scope: TokenScope,
  inventories: readonly TokenInventory[],
  places: Places,
): Promise<TokenPlan> {
  const observations = inventories.flatMap(({ tokens }) => tokens);
  const covered = [...declaredTokens(reader.manifest), ...observations.map(({ token }) => token)];
  const undeclared = findUndeclared(reader, inventories);

  async function planMoved(inventory: TokenInventory): Promise<TokenStep[]> {
    const steps = leftBehind(inventory, observations).map(async (observed) =>
      planRevocations(observed, await readOutgoing(reader, observed, inventory, places)),
    );
    return (await Promise.all(steps)).flat();
  }

  const plan = await planEach(
    reader,
    inventories,
    ({ cluster }) => inCluster(cluster),
    async (inventory) =>
      mergePlans<TokenStep, Status>([
        { steps: await planMoved(inventory) },
        await planOrphans(reader, scope, inventory, undeclared.get(inventory) ?? [], places),
        await warnOfEarlierCredentials(
          reader,
          inventory,
          covered.map(({ secret }) => secret),
        ),
      ]),
  );
  return {
    ...plan,
    steps: distinct(plan.steps, ({ change }) => change.fields),
    failures: [...plan.failures, ...inventories.flatMap(({ failures }) => failures)],
  };
}

/**
 * The plan, in parts that can each be applied as soon as it is ready. No cluster waits for another, and no rotation for
 * the deliveries of a token that needs none (S2).
 */
export function planInParts(reader: Reader, scope: TokenScope): Promise<TokenPlan>[] {
  const { manifest } = reader;
  const clusters = selectClusters(manifest, scope.cluster);
  const rotations = new Rotations(scope);
  const places = new Places(reader);
  const secrets = describeSecrets(reader, clusters, scope.arn);
  const inventories = clusters.map(async (cluster) => {
    const onlooker = { onStranger: scope.onStranger?.bind(undefined, cluster) };
    const inventory = await takeInventory(
      reader,
      cluster,
      await secrets,
      scope.rotator.findRefusal,
      onlooker,
    );
    return { ...inventory, now: reader.secrets.now() };
  });

  async function planThose(reading: (typeof inventories)[number], needRotation: boolean): Promise<TokenPlan> {
    const inventory = await reading;
    const { tokens, now } = inventory;
    const chosen = tokens.filter((observed) => (whyRotate(observed, now) !== undefined) === needRotation);
    return planEach(
      reader,
      chosen,
      ({ token }) => subjectOfToken(token),
      async (observed) =>
        planToken(
          { manifest, now, scope, rotations },
          observed,
          await readUpkeep(reader, observed, inventory, places),
        ),
    );
  }
  return [
    ...inventories.flatMap((reading) => [planThose(reading, true), planThose(reading, false)]),
    ...inventories.map(async (reading): Promise<TokenPlan> => {
      const inventory = await reading;
      return mergePlans([{ steps: planIssued(manifest, scope, inventory, inventory.now) }]);
    }),
    Promise.all(inventories).then((all) => planRest(reader, scope, all, places)),
  ];
}

/** One plan, or one result, of all the parts, with the tokens in the manifest's order. */
export function joinParts<S extends TokenStep>(
  manifest: Manifest,
  parts: readonly Plan<S, Status>[],
): Plan<S, Status> {
  const whole = mergePlans(parts);
  const statuses = new Map(whole.checks.map((status) => [status.token, status]));
  const tokens = [...declaredTokens(manifest), ...unscheduledCredentials(manifest)];
  return { ...whole, checks: tokens.flatMap(({ id }) => statuses.get(id) ?? []) };
}

/** The plan for a person to read. */
export async function planTokens(reader: Reader, scope: TokenScope): Promise<TokenPlan> {
  const plan = joinParts(reader.manifest, await Promise.all(planInParts(reader, scope)));
  await markRotations(reader, plan.steps);
  return plan;
}
