import { groupBy } from '../core/group-by.ts';
import { aclWarnings, hasAcl } from '../manifest/acl.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import { selectClusters } from '../manifest/selection.ts';
import { planEach, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';
import { planRules, ruleName, twinRemover } from './binding-rules.ts';
import {
  checkLinks,
  danglingLinks,
  declaredIn,
  moveDefault,
  planDeclared,
  type Declared,
} from './declared.ts';
import { Order } from './order.ts';
import { planPruning } from './prune.ts';
import { blockedStep, isOurs, rivalFor, type AclStep } from './steps.ts';
import { foundOf, methodKeyOf, readInFull, takeSurvey, type Found, type Survey } from './survey.ts';

type Declarations = ReadonlyMap<string, Declared>;

export const needsAclSync = (manifest: Manifest): boolean => manifest.clusters.some(hasAcl);

const isListed = (survey: Survey, declared: Declarations, rule: Found): boolean =>
  declared.get(methodKeyOf(survey, rule.spec))?.rules !== undefined;

/** What pruning may delete. */
function undeclaredIn(survey: Survey, declared: Declarations): Found[] {
  const prunable = survey.named.filter(({ isPermanent }) => !isPermanent);
  return [
    ...prunable.flatMap(({ name }) => foundOf(survey, name)).filter(({ key }) => !declared.has(key)),
    ...foundOf(survey, 'binding rule').filter((rule) => !isListed(survey, declared, rule)),
  ].filter((object) => isOurs(survey, object));
}

/** Reads each object that the plan depends on, once. */
function observe(survey: Survey, declared: Declarations, prune: boolean): ReturnType<typeof readInFull> {
  // Any rule may refer to something that is about to be pruned.
  const needsAllRules = prune && undeclaredIn(survey, declared).length > 0;
  return readInFull(survey, [
    ...[...declared.keys()].flatMap((key) => survey.found.get(key) ?? []),
    ...foundOf(survey, 'binding rule').filter((rule) => needsAllRules || isListed(survey, declared, rule)),
  ]);
}

async function planNamed(
  survey: Survey,
  declared: Declarations,
  unread: ReadonlySet<string>,
): Promise<{ named: Map<string, AclStep>; warnings: string[] }> {
  const named = new Map<string, AclStep>();
  const warnings: string[] = [];
  const verdicts = await Promise.all(
    [...declared.values()].map(async (one) => {
      if (!unread.has(one.key)) return { ...one, ...(await planDeclared(survey, one)) };
      // The plan has it as a failure. This step is never shown, and only holds back what depends on it.
      return { ...one, step: blockedStep(survey, { ...one, current: undefined }, 'unread'), warnings: [] };
    }),
  );
  for (const verdict of verdicts) {
    if (verdict.step) named.set(verdict.key, checkLinks(survey, declared, verdict.step));
    warnings.push(...verdict.warnings);
  }
  moveDefault(survey, named);
  return { named, warnings };
}

function planAllRules(
  survey: Survey,
  declared: Declarations,
  unread: ReadonlySet<string>,
  order: Order,
): AclStep[] {
  const existing = groupBy(foundOf(survey, 'binding rule'), ({ spec }) => methodKeyOf(survey, spec));
  const means = { settle: twinRemover(survey), isEditable: ({ spec }: Found) => !order.leadsToChange(spec) };
  return [...declared.values()].flatMap(({ key, rules }) => {
    const found = existing.get(key) ?? [];
    if (!rules || rivalFor(survey, survey.found.get(key)) || found.some((rule) => unread.has(rule.key)))
      return [];
    return planRules(survey, rules, found, means).map((step) => checkLinks(survey, declared, step));
  });
}

/** Links to nothing that the cluster has already, and that the manifest goes on declaring. */
function danglingWarnings(survey: Survey, declared: Declarations, steps: readonly AclStep[]): string[] {
  const replaced = new Set(steps.map(({ subject }) => subject.current?.key));
  return [...survey.found.values()]
    .filter(
      (object) =>
        !replaced.has(object.key) && (declared.has(object.key) || isListed(survey, declared, object)),
    )
    .flatMap(({ kind, name, spec }) =>
      danglingLinks(survey, declared, spec).map(
        (link) =>
          `${kind.name} ${kind === survey.rules ? ruleName(spec) : name} names the ${link.kind} "${link.name}", which does not exist.`,
      ),
    );
}

async function planCluster(run: Run, cluster: Cluster, prune: boolean): Promise<Plan> {
  const survey = await takeSurvey(run, cluster);
  const declared = new Map(declaredIn(survey).map((one) => [one.key, one]));
  const { unread, failures } = await observe(survey, declared, prune);

  const { named, warnings } = await planNamed(survey, declared, unread);
  const order = new Order(survey, named);
  const shown = [...named].flatMap(([key, step]) => (unread.has(key) ? [] : [step]));
  const steps = [...shown, ...planAllRules(survey, declared, unread, order)];
  order.arrange(steps);
  survey.ledger?.checkRoom(
    steps.flatMap(({ spec, subject }) => (spec && !subject.current?.owner ? subject.name : [])),
  );
  // What could not be read may refer to anything.
  const undeclared = prune && failures.length === 0 ? undeclaredIn(survey, declared) : [];

  const remarks = [...warnings, ...danglingWarnings(survey, declared, steps)];
  return {
    steps: [...steps, ...(await planPruning(survey, undeclared, steps))],
    warnings: [
      ...aclWarnings(cluster),
      ...remarks.map((text) => `${cluster.name}: ${text}`),
      ...order.warnings,
    ],
    failures,
  };
}

/** Reads each cluster, and writes nothing. */
export function planAcl(run: Run, { cluster: name, prune = false }: Scope): Promise<Plan> {
  // A cluster that has only a volume credential can own nothing.
  const clusters = selectClusters(run.manifest, name).filter(
    (one) => hasAcl(one) || (prune && one.credential),
  );
  return planEach(run, clusters, (cluster) => planCluster(run, cluster, prune || cluster.prune));
}
