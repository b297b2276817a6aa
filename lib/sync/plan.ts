import { inCluster } from '../core/failure.ts';
import { aclWarnings, hasAcl } from '../manifest/acl.ts';
import type { Manifest } from '../manifest/cluster.ts';
import { missingNamespaceWarnings } from '../manifest/policy-namespaces.ts';
import { clustersToSync } from '../manifest/selection.ts';
import { markPlan } from '../marks/objects.ts';
import { planEach, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Reader } from '../run/run.ts';
import { planWrites } from './decide.ts';
import { declarationsOf, type Declarations } from './declared.ts';
import { readDesired, type Observed } from './desired.ts';
import { droppedFields, explainDropped } from './drift.ts';
import { isDeclared, prunableIn, readInFull, readInventory } from './inventory.ts';
import { checkLinks, danglingWarnings } from './links.ts';
import { planPruning } from './prune.ts';
import { readUses } from './uses.ts';

export const needsAclSync = (manifest: Manifest): boolean => manifest.clusters.some(hasAcl);

async function observe(
  reader: Reader,
  declarations: Declarations,
  prune: boolean,
): Promise<Observed & Pick<Plan, 'failures'>> {
  const inventory = await readInventory(reader, declarations, { seeksUndeclared: prune });
  const prunable = new Set(prune ? prunableIn(inventory) : []);
  const needed = [...inventory.objects.values()].filter(
    (object) =>
      isDeclared(inventory, object) ||
      (prunable.has(object) && object.kind.shared) ||
      // Any rule may refer to something that is about to be pruned.
      (prunable.size > 0 && object.kind === inventory.rules),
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

/** Reads all that the decisions about one cluster rest on, and then makes them. */
export async function planCluster(
  reader: Reader,
  declarations: Declarations,
  prune: boolean,
): Promise<Partial<Plan>> {
  const observed = await observe(reader, declarations, prune);
  const { cluster, ledger, failures } = observed;
  // What could not be read may refer to anything.
  const mayPrune = prune && failures.length === 0;
  const uses = mayPrune ? await readUses(reader, observed, prunableIn(observed)) : [];

  const { steps, warnings } = planWrites(observed, (step) => checkLinks(observed, step));
  ledger.checkRoom(steps.filter(({ spec, current }) => spec && !current?.owner));
  const objectWarnings = [...droppedWarnings(observed), ...danglingWarnings(observed, steps)];
  const all = mayPrune ? [...steps, ...planPruning(observed, uses, steps)] : steps;
  await markPlan(reader, observed, all);
  return {
    steps: all,
    warnings: [
      ...aclWarnings(cluster),
      ...missingNamespaceWarnings(cluster, observed.objects.values()),
      ...objectWarnings.map((text) => `${cluster.name}: ${text}`),
      ...warnings,
    ],
    failures,
  };
}

export const planAcl = (reader: Reader, scope: Scope): Promise<Plan> =>
  planEach(reader, clustersToSync(reader.manifest, scope), inCluster, (cluster) =>
    planCluster(reader, declarationsOf(reader.manifest, cluster), scope.prune || cluster.prune === true),
  );
