import { coalesce } from '../core/coalesce.ts';
import { groupBy } from '../core/group-by.ts';
import type { AclObject, Spec } from '../kinds/acl-store.ts';
import { grantOf } from '../kinds/auth-methods.ts';
import { textAt } from './kinds.ts';
import { converge, deletion, type AclStep } from './steps.ts';
import { foundOf, methodKeyOf, type Found, type Survey } from './survey.ts';

/** Binding rules have no names, and a cluster takes the same one any number of times. So they are told by content. */

type Settle = (written: AclObject) => Promise<AclObject>;

export const ruleName = (rule: Spec): string =>
  `${textAt(rule, 'authMethod')} -> ${textAt(rule, 'bindType')} ${textAt(rule, 'bindName')}`.trim();

/** Of twins, every run keeps the same one, so runs side by side never delete them all. */
const oldestFirst = (a: AclObject, b: AclObject): number => a.created - b.created;

/** After each write of a rule, deletes the twins that other runs, or a lost reply, have made of it. */
export function twinRemover(survey: Survey): Settle {
  const { list, read, remove } = survey.rules.collection;
  const identityOf = ({ spec }: AclObject): string => methodKeyOf(survey, spec) + grantOf(spec);
  const known = new Map<string, AclObject>();
  for (const rule of foundOf(survey, 'binding rule')) if (rule.spec.bindType) known.set(rule.id, rule);
  const methods = new Set<string>();

  async function inFull(listed: AclObject): Promise<AclObject[]> {
    const seen = known.get(listed.id);
    const rule = seen?.revision === listed.revision ? seen : await (read?.(listed) ?? listed);
    if (rule) known.set(rule.id, rule);
    return rule ? [rule] : [];
  }

  const look = coalesce(async () => {
    const listed = (await list()).filter(({ spec }) => methods.has(methodKeyOf(survey, spec)));
    return groupBy((await Promise.all(listed.map(inFull))).flat().toSorted(oldestFirst), identityOf);
  });

  return async (written) => {
    known.set(written.id, written);
    methods.add(methodKeyOf(survey, written.spec));
    const [oldest = written, ...twins] = (await look()).get(identityOf(written)) ?? [];
    await Promise.all(twins.map(remove));
    return oldest;
  };
}

/** Ways in which a declared rule may be an edit of one that exists. Nomad cannot change a rule's type. */
const RESEMBLANCES: readonly ((rule: Spec) => string)[] = [
  (rule) => grantOf({ ...rule, selector: '' }),
  (rule) => grantOf({ ...rule, bindName: '', bindVars: '' }),
];

/**
 * The steps that make `declared` a method's whole list. An edit is one write, so nobody is left without a rule on
 * the way, but only a rule that `isEditable` can have one.
 */
export function planRules(
  survey: Survey,
  declared: readonly Spec[],
  existing: readonly Found[],
  { isEditable, settle }: { isEditable: (rule: Found) => boolean; settle: Settle },
): AclStep[] {
  const spare = new Set(existing.toSorted(oldestFirst));
  const partners = new Map<Spec, Found>();
  function pair(candidates: readonly Found[], likeness: (rule: Spec) => string): void {
    const alike = groupBy(candidates.toReversed(), ({ spec }) => likeness(spec));
    for (const rule of declared) {
      const partner = partners.has(rule) ? undefined : alike.get(likeness(rule))?.pop();
      if (!partner) continue;
      partners.set(rule, partner);
      spare.delete(partner);
    }
  }
  pair([...spare], grantOf);
  const kept = new Set(declared.map(grantOf));
  for (const likeness of RESEMBLANCES)
    pair(
      [...spare].filter((rule) => !kept.has(grantOf(rule.spec)) && isEditable(rule)),
      likeness,
    );

  const steps = [...spare].map((rule) => deletion(survey, rule, ruleName(rule.spec)));
  for (const rule of declared) {
    const current = partners.get(rule);
    // Consul takes a method's name in any case, and keeps it as it was given.
    const spec = { ...rule, authMethod: current?.spec.authMethod ?? rule.authMethod };
    const subject = { kind: survey.rules, name: ruleName(spec), current };
    const { step } = converge(survey, subject, { spec, secrets: '' }, settle);
    if (step) steps.push(step);
  }
  return steps;
}
