import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import { grantsAccess, type Kind } from '../kinds/kind.ts';
import { methodKeyOf } from './binding-rules/methods.ts';
import { isIntruder, rulesByMethod, type Inventory } from './inventory.ts';
import { isTemplate, linksOf, mayStandFor, type Link, type Linking } from './links.ts';
import { orderWithinKinds } from './precedence.ts';
import {
  barrier,
  followersOf,
  hold,
  isBlocked,
  isDue,
  ONE_AT_A_TIME,
  widens,
  withNeeds,
  type AclStep,
} from './steps.ts';

/**
 * A link is made only once what it leads to is as declared, and is cut before what it led to changes. So a new holder
 * of a policy or role never gets its old rights, nor a former holder its new ones (A2).
 */

const altersAccess = (step: AclStep): boolean => isBlocked(step) || !step.isCosmetic;

export class Order {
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

  /** Orders the steps of roles and binding rules against those of what they refer to, and removals against all. */
  arrange(writes: readonly AclStep[], removals: readonly AclStep[]): void {
    const linking = writes.filter((step) => !isBlocked(step));
    for (const step of linking) step.needs.push(...this.#awaitedBy(step));
    const rules = writes.filter(({ kind }) => kind === this.#inventory.rules);
    const methodOf = ({ spec, current }: AclStep): string =>
      methodKeyOf(this.#inventory, spec ?? current?.spec ?? {});
    const byMethod = groupBy(rules, methodOf);
    for (const siblings of byMethod.values()) deleteFirst(siblings);

    const cuts = linking.flatMap((step) =>
      this.#stepsReachedBy(this.#linksOnlyIn(step, step.current, step), 'before').map(
        (reached) => [reached, step] as const,
      ),
    );
    // Where not all can be had, it is the steps that give more which must wait.
    for (const [step, until] of [...cuts, ...this.#afterMethods()].toSorted(
      ([a], [b]) => Number(widens(b)) - Number(widens(a)),
    ))
      delay(step, until);
    for (const removal of removals) this.#endFirst(removal, writes);

    for (const [method, siblings] of byMethod) this.#keepWhileBlocked(method, siblings);
    orderWithinKinds(this.#inventory, [...writes, ...removals]);
    removeLast(writes, removals);
  }

  /** A method's config decides who its rules apply to, so it changes before what they give grows. */
  #afterMethods(): (readonly [AclStep, AclStep])[] {
    return [...rulesByMethod(this.#inventory)].flatMap(([key, rules]) => {
      const method = this.#altering.get(key);
      if (!method?.change.fields.some(({ field }) => field.startsWith('config.'))) return [];
      const reached = this.#stepsReachedBy(rules.flatMap(linksOf), 'before');
      return reached.filter((step) => step !== method && widens(step)).map((step) => [step, method] as const);
    });
  }

  /** Whoever is losing a rule or role must not get what its policies gain. */
  #endFirst(removal: AclStep, writes: readonly AclStep[]): void {
    if (!removal.isRemoval) return;
    const growing = this.#stepsReachedBy(linksOf(removal.current), 'before').filter(
      (step) => widens(step) && isDue(step),
    );
    for (const step of growing) {
      const why = `It would give more to whoever still has ${removal.kind.name} ${removal.name}, which is being removed.`;
      if (isDue(removal)) step.needs.push(removal);
      else if (writes.some(({ needs }) => needs.includes(step)))
        hold(step, { blocked: `${why} ${ONE_AT_A_TIME}` });
      else hold(step, { waiting: why });
    }
  }

  /** The keys that a link may stand for. */
  #keysOf(link: Link): string[] {
    if (!isTemplate(link)) return [link.key];
    const all = new Set([...this.#inventory.objects.keys(), ...this.#altering.keys()]);
    return [...all].filter((key) => mayStandFor(link, key));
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

  /**
   * While the new list cannot be written, the old one stays, so that nobody is locked out. A rule that someone else
   * added to a method of ours was never part of that list, and is deleted anyway.
   */
  #keepWhileBlocked(method: string, siblings: readonly AclStep[]): void {
    const methodStep = this.#altering.get(method);
    const writes = siblings.filter(({ spec }) => spec);
    const obstacle = [...withNeeds(methodStep ? [methodStep, ...writes] : writes)].find(isBlocked);
    if (!obstacle) return;
    for (const { spec, current, needs } of siblings)
      if (!spec && current && !isIntruder(this.#inventory, current)) needs.push(obstacle);
  }
}

/** A login never matches a method's old rules and its new ones at once. */
function deleteFirst(siblings: readonly AclStep[]): void {
  const deleted = barrier(siblings.filter(({ spec }) => !spec));
  for (const step of siblings) if (step.spec && !isBlocked(step)) step.needs.push(...deleted);
}

function delay(step: AclStep, until: AclStep): void {
  if (isBlocked(step)) return;
  if (!withNeeds([until]).has(step)) step.needs.push(until);
  else if (widens(step))
    hold(step, {
      blocked: `It would give more to ${until.kind.name} ${until.name}, which can drop it only afterwards. ${ONE_AT_A_TIME}`,
    });
}

/**
 * What is no longer declared goes once all that may take its place has been written. Data takes the place of no access.
 * A removal that a write waits for cannot wait for that write in turn.
 */
function removeLast(writes: readonly AclStep[], removals: readonly AclStep[]): void {
  const made = writes.filter(({ change }) => !change.waiting);
  const ofAccess = made.filter(({ kind }) => kind.category === 'access');
  const awaited = withNeeds(writes);
  const early = removals.filter((step) => awaited.has(step));
  const following = followersOf(early);
  const afterAll = barrier(made);
  const afterAccess = memoize((own: Kind) =>
    barrier(made.filter(({ kind }) => kind.category === 'access' || kind === own)),
  );
  const afterOthers = barrier(ofAccess.filter((step) => !following(step)));
  for (const step of removals.filter(({ isRemoval }) => isRemoval)) {
    if (awaited.has(step)) step.needs.push(...afterOthers);
    else step.needs.push(...(grantsAccess(step.kind, step.name) ? afterAccess(step.kind) : afterAll));
  }
}
