import { coalesce } from '../core/coalesce.ts';
import { groupBy } from '../core/group-by.ts';
import { grantOf, type BindingRule } from '../kinds/binding-rule.ts';
import type { ClusterObject } from '../kinds/collection.ts';
import { methodKeyOf, rulesIn, type AclInventory, type Existing } from './inventory.ts';
import { planDeletion, type AclStep } from './steps.ts';
import { planWrite, type Deduplicate } from './write.ts';

/** Binding rules have no names, and a cluster takes the same one any number of times. So their content names them. */

export const ruleName = ({ authMethod = '', bindType = '', bindName = '' }: BindingRule): string =>
  `${authMethod} -> ${bindType} ${bindName}`.trim();

/** What a plan calls an object. */
export const displayName = ({ rules }: AclInventory, { kind, name, spec }: Existing): string =>
  kind === rules ? ruleName(spec) : name;

/** Every run keeps the oldest of identical rules, so concurrent runs never delete them all. */
const oldestFirst = (a: ClusterObject, b: ClusterObject): number => a.created - b.created;

/** After each write of a rule, deletes the twins that other runs, or a lost reply, have made of it. */
export function twinRemover(inventory: AclInventory): Deduplicate {
  const { list, read, remove } = inventory.collectionOf(inventory.rules);
  const identityOf = ({ spec }: ClusterObject): string => methodKeyOf(inventory, spec) + grantOf(spec);
  const known = new Map<string, ClusterObject>();
  for (const rule of rulesIn(inventory)) if (rule.spec.bindType) known.set(rule.id, rule);
  const methods = new Set<string>();

  async function inFull(listed: ClusterObject): Promise<ClusterObject[]> {
    const seen = known.get(listed.id);
    const rule = seen?.revision === listed.revision ? seen : await (read?.(listed) ?? listed);
    if (rule) known.set(rule.id, rule);
    return rule ? [rule] : [];
  }

  const look = coalesce(async () => {
    const listed = (await list([])).filter(({ spec }) => methods.has(methodKeyOf(inventory, spec)));
    return groupBy((await Promise.all(listed.map(inFull))).flat().toSorted(oldestFirst), identityOf);
  });

  return async (written) => {
    known.set(written.id, written);
    methods.add(methodKeyOf(inventory, written.spec));
    const [oldest = written, ...twins] = (await look()).get(identityOf(written)) ?? [];
    await Promise.all(twins.map(remove));
    return oldest;
  };
}

/** Ways in which a declared rule may be an edit of one that exists. Nomad cannot change a rule's type. */
const RESEMBLANCES: readonly ((rule: BindingRule) => string)[] = [
  (rule) => grantOf({ ...rule, selector: '' }),
  (rule) => grantOf({ ...rule, bindName: '', bindVars: undefined }),
];

/**
 * The steps that make `declared` a method's whole list. A rule that `isEditable` is updated in place, so that no login
 * falls between a delete and a create. Any other is replaced.
 */
export function planRules(
  inventory: AclInventory,
  declared: readonly BindingRule[],
  existing: readonly Existing<BindingRule>[],
  {
    isEditable,
    deduplicate,
  }: { isEditable: (rule: Existing<BindingRule>) => boolean; deduplicate?: Deduplicate },
): AclStep[] {
  const unpaired = new Set(existing.toSorted(oldestFirst));
  const pairs = new Map<BindingRule, Existing<BindingRule>>();
  function pair(
    candidates: readonly Existing<BindingRule>[],
    resemblance: (rule: BindingRule) => string,
  ): void {
    const alike = groupBy(candidates.toReversed(), ({ spec }) => resemblance(spec));
    for (const rule of declared) {
      const match = pairs.has(rule) ? undefined : alike.get(resemblance(rule))?.pop();
      if (!match) continue;
      pairs.set(rule, match);
      unpaired.delete(match);
    }
  }
  pair([...unpaired], grantOf);
  const kept = new Set(declared.map(grantOf));
  for (const resemblance of RESEMBLANCES)
    pair(
      [...unpaired].filter((rule) => !kept.has(grantOf(rule.spec)) && isEditable(rule)),
      resemblance,
    );

  const steps = [...unpaired].map((rule) => planDeletion(inventory, rule, ruleName(rule.spec)));
  for (const rule of declared) {
    const current = pairs.get(rule);
    // Consul takes a method's name in any case, and keeps it as it was given.
    const spec = { ...rule, authMethod: current?.spec.authMethod ?? rule.authMethod };
    const object = { kind: inventory.rules, name: ruleName(spec), current };
    const { step } = planWrite(inventory, object, { spec, secrets: '' }, deduplicate);
    if (step) steps.push(step);
  }
  return steps;
}
