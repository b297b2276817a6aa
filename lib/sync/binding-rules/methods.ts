import type { BindingRule } from '../../kinds/binding-rule.ts';
import { keyOf, type Kind } from '../../kinds/kind.ts';
import type { Section } from '../../manifest/acl.ts';

/** The kind whose objects have binding rules, and the kind of those. */
export interface LoginKinds {
  readonly methods: Kind;
  readonly rules: Kind;
}

export function loginKindsOf(sections: readonly Section[]): LoginKinds {
  const methods = sections.find(({ kind }) => kind.rules)?.kind;
  if (!methods?.rules) throw new Error('No kind has binding rules.');
  // A rule's own file cannot state this link, since its method's file imports it.
  const toMethod = { to: { kind: methods }, names: ({ authMethod = '' }: BindingRule) => [authMethod] };
  return { methods, rules: { ...methods.rules, links: [toMethod, ...methods.rules.links] } };
}

export const methodKeyOf = ({ methods }: LoginKinds, { authMethod = '' }: BindingRule): string =>
  keyOf(methods, authMethod);
