import { inCluster } from '../core/failure.ts';
import { aclWarnings, hasAcl } from '../manifest/acl.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import { clustersToSync } from '../manifest/selection.ts';
import { planEach, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';
import { displayName, planRules, twinRemover } from './binding-rules.ts';
import { checkLinks, danglingLinks } from './dangling-links.ts';
import { declaredIn, planDeclared, type Declarations } from './declared.ts';
import { handOverExclusive } from './exclusive.ts';
import {
  isOurs,
  methodKeyOf,
  objectsOf,
  otherOwnerOf,
  readInFull,
  readInventory,
  rulesByMethod,
  rulesIn,
  type AclInventory,
  type Existing,
} from './inventory.ts';
import { Order } from './order.ts';
import { planPruning } from './prune.ts';
import { stepOf, type AclStep } from './steps.ts';

export const needsAclSync = (manifest: Manifest): boolean => manifest.clusters.some(hasAcl);

/** Whether a rule's method declares its whole list of rules. */
const isListed = (inventory: AclInventory, declared: Declarations, rule: Existing): boolean =>
  declared.get(methodKeyOf(inventory, rule.spec))?.rules !== undefined;

/** What pruning may delete. */
export function undeclaredIn(inventory: AclInventory, declared: Declarations): Existing[] {
  const prunable = inventory.sections.filter(({ kind }) => kind.pruning !== 'never');
  return [
    ...prunable.flatMap(({ kind }) => objectsOf(inventory, kind)).filter(({ key }) => !declared.has(key)),
    ...rulesIn(inventory).filter((rule) => !isListed(inventory, declared, rule)),
  ].filter((object) => isOurs(inventory, object));
}

/** Reads each object that the plan depends on, once. */
function observe(
  inventory: AclInventory,
  declared: Declarations,
  prune: boolean,
): ReturnType<typeof readInFull> {
  // Any rule may refer to something that is about to be pruned.
  const undeclared = prune ? undeclaredIn(inventory, declared) : [];
  const needsAllRules = undeclared.length > 0;
  return readInFull(inventory, [
    ...[...declared.keys()].flatMap((key) => inventory.objects.get(key) ?? []),
    ...undeclared.filter(({ kind }) => kind.shared),
    ...rulesIn(inventory).filter((rule) => needsAllRules || isListed(inventory, declared, rule)),
  ]);
}

async function planNamed(
  inventory: AclInventory,
  declared: Declarations,
  unread: ReadonlySet<string>,
): Promise<{ named: Map<string, AclStep>; removals: AclStep[]; warnings: string[] }> {
  const named = new Map<string, AclStep>();
  const warnings: string[] = [];
  const plans = await Promise.all(
    [...declared.values()].map(async (one) => {
      if (!unread.has(one.key)) return { ...one, ...(await planDeclared(inventory, one)) };
      // The plan has it as a failure. This step is never shown, and only holds back what depends on it.
      const step = stepOf(inventory, { ...one, current: undefined }, { blocked: 'unread' });
      return { ...one, step, removal: undefined, warnings: [] };
    }),
  );
  for (const plan of plans) {
    if (plan.step) named.set(plan.key, checkLinks(inventory, declared, plan.step));
    warnings.push(...plan.warnings);
  }
  for (const { kind } of inventory.sections) handOverExclusive(inventory, kind, named);
  return { named, removals: plans.flatMap(({ removal }) => removal ?? []), warnings };
}

function planAllRules(
  inventory: AclInventory,
  declared: Declarations,
  unread: ReadonlySet<string>,
  order: Order,
): AclStep[] {
  const existing = rulesByMethod(inventory);
  const options = {
    deduplicate: twinRemover(inventory),
    isEditable: (rule: Existing) => !order.leadsToChange(rule),
  };
  return [...declared.values()].flatMap(({ key, rules }) => {
    const found = existing.get(key) ?? [];
    if (
      !rules ||
      otherOwnerOf(inventory, inventory.objects.get(key)) ||
      found.some((rule) => unread.has(rule.key))
    )
      return [];
    return planRules(inventory, rules, found, options).map((step) => checkLinks(inventory, declared, step));
  });
}

/** Links to nothing that the cluster has already, and that the manifest goes on declaring. */
function danglingWarnings(
  inventory: AclInventory,
  declared: Declarations,
  steps: readonly AclStep[],
): string[] {
  const replaced = new Set(steps.map(({ current }) => current?.key));
  return [...inventory.objects.values()]
    .filter(
      (object) =>
        !replaced.has(object.key) && (declared.has(object.key) || isListed(inventory, declared, object)),
    )
    .flatMap((object) =>
      danglingLinks(inventory, declared, object).map(
        (link) =>
          `${object.kind.name} ${displayName(inventory, object)} names the ${link.kind.name} "${link.name}", which does not exist.`,
      ),
    );
}

async function planCluster(run: Run, cluster: Cluster, prune: boolean): Promise<Partial<Plan>> {
  const inventory = await readInventory(run, cluster);
  const declared = declaredIn(inventory);
  const { unread, failures } = await observe(inventory, declared, prune);

  const { named, removals, warnings } = await planNamed(inventory, declared, unread);
  const order = new Order(inventory, named);
  const shown = [...named].flatMap(([key, step]) => (unread.has(key) ? [] : [step]));
  const steps = [...shown, ...planAllRules(inventory, declared, unread, order)];
  order.arrange(steps);
  inventory.ledger?.checkRoom(
    steps.flatMap(({ spec, name, current }) => (spec && !current?.owner ? name : [])),
  );
  // What could not be read may refer to anything.
  const mayPrune = prune && failures.length === 0;
  const pruning = mayPrune
    ? await planPruning(inventory, undeclaredIn(inventory, declared), removals, steps)
    : [];

  const objectWarnings = [...warnings, ...danglingWarnings(inventory, declared, steps)];
  return {
    steps: [...steps, ...pruning],
    warnings: [
      ...aclWarnings(cluster),
      ...objectWarnings.map((text) => `${cluster.name}: ${text}`),
      ...order.warnings,
    ],
    failures,
  };
}

/** Reads each cluster, and writes nothing. */
export function planAcl(run: Run, { cluster: name, prune = false }: Scope): Promise<Plan> {
  const clusters = clustersToSync(run.manifest, { cluster: name, prune });
  return planEach(run, clusters, inCluster, (cluster) => planCluster(run, cluster, prune || cluster.prune));
}
