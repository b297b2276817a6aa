// Ends the tokens of Steward's that a snapshot has revived, and names everyone else's.

import pMap from 'p-map';
import { MAX_CONNECTIONS } from '../../clients/http/connection.ts';
import type { IssuedToken } from '../../clients/issuer.ts';
import type { TokenDirectory, TokenEntry } from '../../clients/token-directory.ts';
import { throwIfFailed } from '../../core/failure.ts';
import { memoize } from '../../core/memoize.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { applyPlan } from '../../reconcile/apply.ts';
import { mergePlans, type Step } from '../../reconcile/plan.ts';
import { reportOf, type Report } from '../../reconcile/result.ts';
import type { Reader, Run } from '../../run/run.ts';
import { classOf, directoryOf, type TokenClass } from '../../tokens/directory.ts';
import { asIssued, deploymentTag } from '../../tokens/issued.ts';
import type { ListedToken } from '../../tokens/issuers.ts';
import { findOtherOwner, isMintedHere, isNamedIn } from '../../tokens/ownership.ts';
import { revocationStep } from '../../tokens/revocation.ts';
import { STATE } from '../../tokens/step.ts';
import { describeSecrets, takeInventory, type TokenInventory } from '../../tokens/sweep/inventory.ts';
import { issuedEndingStep } from '../../tokens/sweep/issued.ts';
import { isReadBy, whyLeave } from '../../tokens/sweep/orphans.ts';
import type { RestoreRecord } from './record.ts';
import { fateOf, suspectsOf } from './revival-rules.ts';

/** A token that Steward leaves to a person. */
export interface Revived {
  readonly accessorId: string;
  readonly name: string;
  readonly class: TokenClass;
  readonly isManagement: boolean;
}

type IsSuspect = (token: IssuedToken) => boolean;

interface Endings {
  readonly steps: Step[];
  /** The accessors of the tokens that these steps end, or that are known to be wanted. */
  readonly decided: string[];
}

async function planRotated(
  reader: Reader,
  { cluster, here, tokens, bySecretName }: TokenInventory,
  { began, tokens: before }: RestoreRecord,
  isSuspect: IsSuspect,
): Promise<Endings> {
  const isNamed = isNamedIn(reader.manifest);
  const isRead = isReadBy(reader.manifest);
  const observed = new Map(tokens.flatMap((one) => one.listed.map((token) => [token, one] as const)));
  const describe = memoize((name: string) => reader.secrets.describe(name));
  const isOurs = (token: ListedToken): boolean => observed.has(token) || isMintedHere(reader, here, token);
  const suspects = [...bySecretName.values()].flat().filter((token) => isOurs(token) && isSuspect(token));

  async function plan(token: ListedToken): Promise<Endings> {
    const own = observed.get(token);
    const secret = own?.secret ?? (await describe(token.secret.name));
    const orphan = { token, prune: cluster.prune, isHere: here !== undefined, isRead: isRead(token) };
    const fate = fateOf({
      token,
      isWanted: isNamed(token) || whyLeave(orphan) !== undefined,
      wasGone: before !== undefined,
      current: secret?.current,
      successors: (bySecretName.get(token.secret.name) ?? []).filter(({ createdAt }) => createdAt >= began),
    });
    if (fate === 'unknown') return { steps: [], decided: [] };
    const steps = fate === 'keep' ? [] : [revocationStep(token, fate, own?.token)];
    return { steps, decided: [token.accessor] };
  }
  const all = await pMap(suspects, plan, { concurrency: MAX_CONNECTIONS });
  return { steps: all.flatMap(({ steps }) => steps), decided: all.flatMap(({ decided }) => decided) };
}

/** Whoever had one that still counted runs `steward login` again. */
function planIssued(
  reader: Reader,
  { cluster, here, unmarked }: TokenInventory,
  isSuspect: IsSuspect,
): Endings {
  const issued = unmarked
    .filter(isSuspect)
    .flatMap((token) => asIssued(token) ?? [])
    .filter(({ manifest }) => manifest === reader.manifest.name)
    .filter(({ tag = '' }) => here !== undefined && tag.startsWith(deploymentTag(here)));
  return {
    steps: issued.map((token) => issuedEndingStep(cluster, token, 'restored')),
    decided: issued.map(({ accessor }) => accessor),
  };
}

const retirementStep = (cluster: Cluster, directory: TokenDirectory, token: TokenEntry): Step => ({
  change: {
    cluster: cluster.name,
    kind: 'hand-made token',
    name: token.accessor,
    action: 'update',
    fields: [{ field: STATE, before: 'revived', after: 'retired' }],
  },
  needs: [],
  write: (run) => directory.retire(token, run.clock.now()),
});

export async function endRevived(
  run: Run,
  cluster: Cluster,
  record: RestoreRecord,
): Promise<Report & { readonly revived: Revived[] }> {
  const isSuspect = suspectsOf(record);
  const retired = new Set(record.tokens?.retired);

  const inventory = await takeInventory(run, cluster, await describeSecrets(run, [cluster]), findOtherOwner);
  throwIfFailed(inventory.failures);
  const rotated = await planRotated(run, inventory, record, isSuspect);
  const issued = planIssued(run, inventory, isSuspect);
  const decided = new Set([...rotated.decided, ...issued.decided]);

  const directory = await directoryOf(run, cluster);
  const rest = await directory.list((token) => {
    const grantsNothing = token.isBuiltIn || token.retiredAt !== undefined;
    return isSuspect(token) && !grantsNothing && !decided.has(token.accessor) ? token : undefined;
  });
  const retirements = rest
    .filter(({ accessor }) => retired.has(accessor))
    .map((token) => retirementStep(cluster, directory, token));
  const revived = rest
    .filter(({ accessor }) => !retired.has(accessor))
    .map((token) => ({
      accessorId: token.accessor,
      name: token.name,
      class: classOf(run, token),
      isManagement: token.isManagement,
    }));

  const plan = mergePlans([{ steps: [...rotated.steps, ...issued.steps, ...retirements] }]);
  return { ...reportOf(await applyPlan(run, plan, MAX_CONNECTIONS)), revived };
}
