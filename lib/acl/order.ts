import { groupBy } from '../core/group-by.ts';
import type { Spec } from '../kinds/acl-store.ts';
import { subjectOf } from '../reconcile/apply.ts';
import type { Step } from '../reconcile/plan.ts';
import { altersAccess, gate, type AclStep } from './steps.ts';
import { isTemplate, linksOf, methodKeyOf, type Link, type Survey } from './survey.ts';

/**
 * A2 in two rules. A link is made only once what it leads to is as declared, and a link is cut before what it led to
 * changes. So nobody holds, on the way, what a policy, role or method gives only before or only after the sync.
 */

/** The first step, among this one and all that it waits for, to pass the test. */
function findAmong(step: Step, test: (step: Step) => boolean, seen = new Set<Step>()): Step | undefined {
  if (seen.has(step)) return undefined;
  seen.add(step);
  if (test(step)) return step;
  for (const need of step.needs) {
    const found = findAmong(need, test, seen);
    if (found) return found;
  }
  return undefined;
}

const isBlocked = ({ change }: Step): boolean => change.blocked !== undefined;

export class Order {
  readonly warnings: string[] = [];
  readonly #survey: Survey;
  /** By key, the steps of named objects that alter access. */
  readonly #altering: ReadonlyMap<string, AclStep>;

  constructor(survey: Survey, named: ReadonlyMap<string, AclStep>) {
    this.#survey = survey;
    this.#altering = new Map([...named].filter(([, step]) => altersAccess(step)));
  }

  /** Whether anything that an existing rule leads to is about to change. */
  leadsToChange(rule: Spec): boolean {
    return this.#behind(linksOf(rule), 'before').length > 0;
  }

  /** Orders the steps of roles and binding rules against those of what they refer to. */
  arrange(steps: readonly AclStep[]): void {
    const linking = steps.filter((step) => !isBlocked(step));
    for (const step of linking) step.needs.push(...this.#awaitedBy(step));
    const rules = steps.filter(({ subject }) => subject.kind === this.#survey.rules);
    const methodOf = ({ spec, subject }: AclStep): string =>
      methodKeyOf(this.#survey, spec ?? subject.current?.spec ?? {});
    for (const [method, siblings] of groupBy(rules, methodOf)) this.#deleteFirst(method, siblings);
    for (const step of linking)
      for (const led of this.#behind(this.#cutBy(step), 'before')) this.#hold(led, step);
  }

  #keyOf = ({ kind, name }: Link): string => this.#survey.keyOf(kind, name);

  /** The keys that a link may stand for. A name with a variable in it is known only by its two ends. */
  #keysOf(link: Link): string[] {
    const key = this.#keyOf(link);
    if (!isTemplate(link)) return [key];
    const [start, end] = [key.slice(0, key.indexOf('${')), key.slice(key.lastIndexOf('}') + 1)];
    const all = new Set([...this.#survey.found.keys(), ...this.#altering.keys()]);
    return [...all].filter((one) => one.startsWith(start) && one.endsWith(end));
  }

  /** The steps of what these links lead to, also by way of a role as it is before or after the sync. */
  #behind(links: readonly Link[], when: 'before' | 'after'): AclStep[] {
    return links
      .flatMap((link) => this.#keysOf(link))
      .flatMap((key) => {
        const step = this.#altering.get(key);
        const spec = (when === 'after' && step?.spec) || this.#survey.found.get(key)?.spec;
        return [...(step ? [step] : []), ...this.#behind(linksOf(spec), when)];
      });
  }

  /** The links that one spec has and the other lacks. To alter a rule is to cut all its links and make them anew. */
  #linksOnlyIn(step: AclStep, spec: Spec | undefined, other: Spec | undefined): Link[] {
    const isRelinked = step.subject.kind === this.#survey.rules && altersAccess(step);
    const shared = new Set(isRelinked ? [] : linksOf(other).map(this.#keyOf));
    return linksOf(spec).filter((link) => !shared.has(this.#keyOf(link)));
  }

  #cutBy(step: AclStep): Link[] {
    return this.#linksOnlyIn(step, step.subject.current?.spec, step.spec);
  }

  #awaitedBy(step: AclStep): AclStep[] {
    const made = this.#behind(this.#linksOnlyIn(step, step.spec, step.subject.current?.spec), 'after');
    // A cluster refuses a role that names a missing policy, even if it always did.
    const missing = linksOf(step.spec).flatMap((link) =>
      this.#survey.found.has(this.#keyOf(link)) ? [] : (this.#altering.get(this.#keyOf(link)) ?? []),
    );
    return [...new Set([...made, ...missing])];
  }

  /** A login never matches a method's old rules and its new ones at once. */
  #deleteFirst(method: string, siblings: readonly AclStep[]): void {
    const deletions = siblings.filter(({ spec }) => !spec);
    const writes = siblings.filter(({ spec }) => spec);
    const [first] = deletions;
    if (!first) return;
    // While the new list cannot be written, the old one stays, so that nobody is locked out. A rule that was slipped
    // into a method of ours was never part of that list.
    const isNewToUs = !this.#survey.found.get(method)?.owner;
    const seen = new Set<Step>();
    const obstacle = [this.#altering.get(method) ?? [], writes]
      .flat()
      .reduce<Step | undefined>((found, step) => found ?? findAmong(step, isBlocked, seen), undefined);
    for (const step of deletions)
      if (obstacle && (isNewToUs || step.subject.current?.owner)) step.needs.push(obstacle);
    const deleted = gate(first, deletions);
    for (const step of writes) if (!isBlocked(step)) step.needs.push(deleted);
  }

  #hold(led: AclStep, until: AclStep): void {
    if (isBlocked(led)) return;
    if (!findAmong(until, (step) => step === led)) led.needs.push(until);
    else
      this.warnings.push(
        `${subjectOf(until.change).subject} keeps ${led.change.kind} ${led.change.name} until after that has changed, since each waits for the other. To avoid that, apply the two changes one at a time.`,
      );
  }
}
