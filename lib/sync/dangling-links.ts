import { suggest } from '../values/spelling.ts';
import type { Declarations } from './declared.ts';
import type { AclInventory } from './inventory.ts';
import { isTemplate, linksOf, type Link, type Linking } from './links.ts';
import { block, type AclStep } from './steps.ts';

/** Both servers accept a binding rule whose role or policy does not exist. Such a rule never binds. */
export const danglingLinks = (inventory: AclInventory, declared: Declarations, object: Linking): Link[] =>
  linksOf(inventory, object).filter(
    (link) => !isTemplate(link) && !declared.has(link.key) && !inventory.objects.has(link.key),
  );

/** Blocks a step that would make a link to nothing. One that the cluster has already is only warned about. */
export function checkLinks(inventory: AclInventory, declared: Declarations, step: AclStep): AclStep {
  const existing = new Set(linksOf(inventory, step.current).map(({ key }) => key));
  const link = danglingLinks(inventory, declared, step).find(({ key }) => !existing.has(key));
  if (!link) return step;
  const known = [...declared.values(), ...inventory.objects.values()].filter(
    ({ kind }) => kind === link.kind,
  );
  const remedy = suggest(link.name, [...new Set(known.map(({ name }) => name))]);
  return block(
    step,
    `It names the ${link.kind.name} "${link.name}", which is neither declared nor in the cluster. ${remedy}`,
  );
}
