import type { BindingRule } from '../kinds/binding-rule.ts';
import type { Kind } from '../kinds/kind.ts';
import { keyOf, type AclInventory } from './inventory.ts';

/** One object's reference to another, as a role's to a policy. */
export interface Link {
  readonly kind: Kind;
  readonly name: string;
  readonly key: string;
}

/** An object's settings, or none where it does not exist before or after a step. */
export interface Linking {
  readonly kind: Kind;
  readonly spec?: object | undefined;
}

/** A bind name such as `${value.team}` is filled in at each login. */
export const isTemplate = ({ name }: Link): boolean => name.includes('${');

export function linksOf(inventory: AclInventory, object: Linking | undefined): Link[] {
  if (!object?.spec) return [];
  const { kind, spec } = object;
  const linkTo = (to: Kind, name: string): Link => ({ kind: to, name, key: keyOf(inventory, to, name) });
  const { authMethod = '' }: BindingRule = spec;
  return [
    ...(kind === inventory.rules ? [linkTo(inventory.methods, authMethod)] : []),
    ...kind.links.flatMap((link) => link.names(spec)?.map((name) => linkTo(link.to.kind, name)) ?? []),
  ];
}
