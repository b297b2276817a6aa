import { displayName, keyOf, type Existing, type Kind } from '../kinds/kind.ts';
import { suggest } from '../values/spelling.ts';
import { isDeclared, type Inventory } from './inventory.ts';
import { block, untouchedBy, type AclStep } from './steps.ts';

/** One object's reference to another, as a role's to a policy. */
export type Link = Pick<Existing, 'kind' | 'name' | 'key'>;

/** An object's settings, or none where it does not exist before or after a step. */
export interface Linking {
  readonly kind: Kind;
  readonly spec?: object | undefined;
}

/** A bind name such as `${value.team}` is filled in at each login. */
export const isTemplate = ({ name }: Link): boolean => name.includes('${');

export function linksOf(object: Linking | undefined): Link[] {
  if (!object?.spec) return [];
  const { spec } = object;
  return object.kind.links.flatMap(({ to: { kind }, names }) =>
    (names(spec) ?? []).map((name) => ({ kind, name, key: keyOf(kind, name) })),
  );
}

/** Whether a bind name with a variable in it may come to this key. It is known only by its two ends. */
export const mayStandFor = ({ key }: Link, other: string): boolean =>
  other.startsWith(key.slice(0, key.indexOf('${'))) && other.endsWith(key.slice(key.lastIndexOf('}') + 1));

/** Tells whether any of these rules may bind a key by way of a variable. */
export function mayBindByClaim(rules: readonly Linking[]): (key: string) => boolean {
  const templates = rules.flatMap(linksOf).filter(isTemplate);
  return (key) => templates.some((link) => mayStandFor(link, key));
}

/** Both servers accept a binding rule whose role or policy does not exist. Such a rule never binds. */
const danglingLinks = ({ declared, objects, unlisted }: Inventory, object: Linking): Link[] =>
  linksOf(object).filter(
    (link) =>
      !isTemplate(link) && !unlisted?.has(link.kind) && !declared.has(link.key) && !objects.has(link.key),
  );

/** Blocks a step that would make a link to nothing. One that the cluster has already is only warned about. */
export function checkLinks(inventory: Inventory, step: AclStep): AclStep {
  const existing = new Set(linksOf(step.current).map(({ key }) => key));
  const link = danglingLinks(inventory, step).find(({ key }) => !existing.has(key));
  if (!link) return step;
  const known = [...inventory.declared.values(), ...inventory.objects.values()].filter(
    ({ kind }) => kind === link.kind,
  );
  const remedy = suggest(link.name, [...new Set(known.map(({ name }) => name))]);
  const fault = `It names the ${link.kind.name} "${link.name}", which is neither declared nor in the cluster.`;
  return block(step, `${fault} ${remedy}`);
}

/** Links to nothing that the cluster has already, and that the manifest goes on declaring. */
export const danglingWarnings = (inventory: Inventory, steps: readonly AclStep[]): string[] =>
  untouchedBy(steps, inventory)
    .filter((object) => isDeclared(inventory, object))
    .flatMap((object) =>
      danglingLinks(inventory, object).map(
        ({ kind, name }) =>
          `${object.kind.name} ${displayName(object)} names the ${kind.name} "${name}", which does not exist.`,
      ),
    );
