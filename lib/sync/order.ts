import { groupBy } from '../core/group-by.ts';
import type { Step } from '../reconcile/plan.ts';
import { subjectOf } from '../reconcile/result.ts';
import { methodKeyOf } from './binding-rules/methods.ts';
import type { Inventory } from './inventory.ts';
import { isTemplate, linksOf, type Link, type Linking } from './links.ts';
import { barrier, isBlocked, type AclStep } from './steps.ts';

/**
 * A link is made only once what it leads to is as declared, and is cut before what it led to changes. So a new holder
 * of a policy or role never gets its old rights, nor a former holder its new ones (A2).
 */

/** The first step, among these and all that they wait for, to pass the test. */
function findAmong(steps: readonly Step[], test: (step: Step) => boolean): Step | undefined {
  const reached = new Set(steps);
  for (const step of reached) {
    if (test(step)) return step;
    for (const need of step.needs) reached.add(need);
  }
  return undefined;
}

const altersAccess = (step: AclStep): boolean => isBlocked(step) || !step.isCosmetic;

export class Order {
  readonly warnings: string[] = [];
  readonly #inventory: Inventory;
  /** By key, the steps of named objects that alter access. */
  readonly #altering: ReadonlyMap<string, AclStep>;

  constructor(inventory: Inventory, named: ReadonlyMap<string, AclStep>) {
    this.#inventory = inventory;
    this.#altering = new Map([...named].filter(([, step]) => altersAccess(step)));
  }

  /** Whether anything that an existing rule leads to is about to change. */
  leadsToChange(rule: Linking): boolean {
    return this.#stepsReachedBy(linksOf(rule), 'before').length > 0;
  }

  /** Orders the steps of roles and binding rules against those of what they refer to. */
  arrange(steps: readonly AclStep[]): void {
    const linking = steps.filter((step) => !isBlocked(step));
    for (const step of linking) step.needs.push(...this.#awaitedBy(step));
    const rules = steps.filter(({ kind }) => kind === this.#inventory.rules);
    const methodOf = ({ spec, current }: AclStep): string =>
      methodKeyOf(this.#inventory, spec ?? current?.spec ?? {});
    for (const [method, siblings] of groupBy(rules, methodOf)) this.#deleteFirst(method, siblings);
    for (const step of linking) {
      const cut = this.#linksOnlyIn(step, step.current, step);
      for (const reached of this.#stepsReachedBy(cut, 'before')) this.#delay(reached, step);
    }
  }

  /** The keys that a link may stand for. A name with a variable in it is known only by its two ends. */
  #keysOf(link: Link): string[] {
    const { key } = link;
    if (!isTemplate(link)) return [key];
    const start = key.slice(0, key.indexOf('${'));
    const end = key.slice(key.lastIndexOf('}') + 1);
    const all = new Set([...this.#inventory.objects.keys(), ...this.#altering.keys()]);
    return [...all].filter((one) => one.startsWith(start) && one.endsWith(end));
  }

  /** The steps of what these links lead to, also by way of a role as it is before or after the sync. */
  #stepsReachedBy(links: readonly Link[], when: 'before' | 'after'): AclStep[] {
    return links
      .flatMap((link) => this.#keysOf(link))
      .flatMap((key) => {
        const step = this.#altering.get(key);
        const object = when === 'after' && step?.spec ? step : this.#inventory.objects.get(key);
        const further = this.#stepsReachedBy(linksOf(object), when);
        return step ? [step, ...further] : further;
      });
  }

  /** The links that one spec has and the other lacks. To alter a rule is to cut all its links and make them anew. */
  #linksOnlyIn(step: AclStep, one: Linking | undefined, other: Linking | undefined): Link[] {
    const isRelinked = step.kind === this.#inventory.rules && altersAccess(step);
    const shared = new Set(isRelinked ? [] : linksOf(other).map(({ key }) => key));
    return linksOf(one).filter(({ key }) => !shared.has(key));
  }

  #awaitedBy(step: AclStep): AclStep[] {
    const made = this.#stepsReachedBy(this.#linksOnlyIn(step, step, step.current), 'after');
    // A cluster refuses a role that names a missing policy, even if it always did.
    const missing = linksOf(step).flatMap(({ key }) =>
      this.#inventory.objects.has(key) ? [] : (this.#altering.get(key) ?? []),
    );
    return [...new Set([...made, ...missing])];
  }

  /** A login never matches a method's old rules and its new ones at once. */
  #deleteFirst(method: string, siblings: readonly AclStep[]): void {
    const deletions = siblings.filter(({ spec }) => !spec);
    const writes = siblings.filter(({ spec }) => spec);
    // While the new list cannot be written, the old one stays, so that nobody is locked out. A rule that someone
    // else added to a method of ours was never part of that list, and is deleted anyway.
    const isNewToUs = !this.#inventory.objects.get(method)?.owner;
    const methodStep = this.#altering.get(method);
    const obstacle = findAmong(methodStep ? [methodStep, ...writes] : writes, isBlocked);
    for (const step of deletions)
      if (obstacle && (isNewToUs || step.current?.owner)) step.needs.push(obstacle);
    const deleted = barrier(deletions);
    for (const step of writes) if (!isBlocked(step)) step.needs.push(...deleted);
  }

  #delay(step: AclStep, until: AclStep): void {
    if (isBlocked(step)) return;
    if (!findAmong([until], (need) => need === step)) step.needs.push(until);
    else
      this.warnings.push(
        `${subjectOf(until.change).subject} keeps ${step.change.kind} ${step.change.name} until after that has changed, since each waits for the other. To avoid that, apply the two changes one at a time.`,
      );
  }
}
