import { tolerate } from '../clients/http/request.ts';
import { inCluster } from '../core/failure.ts';
import { aclWarnings, sectionsOf } from '../manifest/acl.ts';
import { missingNamespaceWarnings } from '../manifest/policy-namespaces.ts';
import { clustersToSync } from '../manifest/selection.ts';
import { markPlannedIntentions } from '../marks/intentions.ts';
import { markPlan } from '../marks/objects.ts';
import { planEach, type Plan, type Scope, type Step } from '../reconcile/plan.ts';
import type { Reader } from '../run/run.ts';
import { leftVolumes } from '../volumes/left.ts';
import { planWrites } from './decide.ts';
import { declarationsOf, type Declarations } from './declared.ts';
import { readDesired, type Observed } from './desired.ts';
import { droppedFields, explainDropped } from './drift.ts';
import { sparedWarnings } from './fate.ts';
import { isDeclared, readInFull, readInventory, undeclaredIn, type Inventory } from './inventory.ts';
import { jobWarnings } from './jobs.ts';
import { checkLinks, danglingWarnings } from './links.ts';
import { planFate, planPruning } from './prune.ts';
import { stayingLoginWarnings } from './staying-logins.ts';
import { isDue, type SyncStep } from './steps.ts';
import { readUses } from './uses.ts';

async function observe(reader: Reader, inventory: Inventory): Promise<Observed & Pick<Plan, 'failures'>> {
  const undeclared = new Set(undeclaredIn(inventory));
  const needed = [...inventory.objects.values()].filter(
    (object) =>
      isDeclared(inventory, object) ||
      (undeclared.has(object) && object.kind.shared) ||
      // Any rule may refer to something that is about to be removed.
      (undeclared.size > 0 && object.kind === inventory.rules),
  );
  const failures = await readInFull(reader, inventory, needed);
  const reads = [...inventory.declared.values()].map((declared) => readDesired(reader, inventory, declared));
  return { ...inventory, desired: await Promise.all(reads), failures };
}

const droppedWarnings = ({ desired }: Observed): string[] =>
  desired.flatMap((one) => {
    const dropped = droppedFields(one);
    return dropped.length > 0 ? `${one.kind.name} ${one.name}: ${explainDropped(one.kind, dropped)}` : [];
  });

/** Here and not with the volumes, whose function goes with their last declaration. */
async function planLeftVolumes(reader: Reader, { manifest, cluster }: Inventory): Promise<Step[]> {
  if (cluster.type !== 'nomad') return [];
  const changes = await leftVolumes(await reader.connect(cluster), manifest.name, cluster);
  return changes.map((change) => ({ change, needs: [], write: () => Promise.resolve() }));
}

/** Reads all that the decisions about one cluster rest on, and then makes them. */
export async function planCluster(
  reader: Reader,
  declarations: Declarations,
): Promise<Partial<Plan<SyncStep>>> {
  // A credential that may not list ACL objects has made none.
  const inventory = await readInventory(reader, declarations).catch(
    declarations.declared.size > 0 || declarations.cluster.prune ? null : tolerate(/Permission denied/),
  );
  if (!inventory) return {};
  const observed = await observe(reader, inventory);
  const { cluster, ledger, failures } = observed;
  // What could not be read may refer to anything.
  const mayPrune = failures.length === 0;
  const leaving = mayPrune ? undeclaredIn(observed).filter((one) => planFate(observed, one).isRemoval) : [];
  const [uses, volumes] = await Promise.all([
    readUses(reader, observed, leaving),
    planLeftVolumes(reader, observed),
  ]);

  const { steps, arrange } = planWrites(
    observed,
    (step) => checkLinks(observed, step),
    (writes) => (mayPrune ? planPruning(observed, uses, writes) : []),
  );
  // Whoever holds an object that cannot go yet still gets what it leads to.
  const marked = steps.filter((step) => !step.isRemoval || isDue(step));
  const [cutOff] = await Promise.all([
    markPlannedIntentions(reader, cluster, marked),
    markPlan(reader, observed, marked),
  ]);
  arrange();
  ledger.checkRoom(steps.filter(isDue));
  const warnings = [
    ...cutOff,
    ...droppedWarnings(observed),
    ...sparedWarnings(observed, steps),
    ...danglingWarnings(observed, steps),
    ...(await jobWarnings(reader, observed, steps)),
    ...(await stayingLoginWarnings(reader, observed, steps)),
  ];
  return {
    steps: [...steps, ...volumes],
    warnings: [
      ...aclWarnings(cluster),
      ...missingNamespaceWarnings(cluster, observed.objects.values()),
      ...warnings.map((text) => `${cluster.name}: ${text}`),
    ],
    failures,
  };
}

export const planAcl = (reader: Reader, scope: Scope): Promise<Plan<SyncStep>> =>
  planEach(reader, clustersToSync(reader.manifest, scope.cluster), inCluster, (cluster) =>
    planCluster(reader, declarationsOf(reader.manifest, cluster, sectionsOf(cluster), scope)),
  );
