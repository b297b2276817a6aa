import type { BindingRule } from '../kinds/binding-rule.ts';
import { keyOf, type NamedKind } from '../kinds/kind.ts';
import { sectionsOf, type Section } from '../manifest/acl.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import { deliveryFinder, type DeliveryFinder } from '../manifest/delivered-parts.ts';
import type { Scope } from '../reconcile/plan.ts';
import { loginKindsOf, type LoginKinds } from './binding-rules/methods.ts';
import type { Owner } from './ownership/owners.ts';

/** An object that the manifest names. */
export interface Declared {
  readonly kind: NamedKind;
  readonly name: string;
  readonly key: string;
  /** Its references have not been read. */
  readonly spec: object;
  /** An auth method's whole list, if it gives one. */
  readonly rules: readonly BindingRule[] | undefined;
}

/** What a manifest asks of one cluster. */
export interface Declarations extends Owner, LoginKinds {
  /** The kinds to sync. */
  readonly sections: readonly Section[];
  /** By key. */
  readonly declared: ReadonlyMap<string, Declared>;
  readonly findDelivery: DeliveryFinder;
  /** What the command or request adds to the manifest. */
  readonly scope: Scope;
}

export function declaredIn(sections: readonly Section[]): Map<string, Declared> {
  const all = sections.flatMap(({ kind, declarations }) =>
    Object.entries(declarations).map(([name, { bindingRules, ...spec }]): Declared => ({
      kind,
      name,
      key: keyOf(kind, name),
      spec,
      rules: bindingRules?.map((rule) => ({ ...rule, authMethod: name })),
    })),
  );
  return new Map(all.map((one) => [one.key, one]));
}

export const declarationsOf = (
  manifest: Manifest,
  cluster: Cluster,
  sections = sectionsOf(cluster),
  scope: Scope = {},
): Declarations => ({
  manifest,
  cluster,
  owner: `${manifest.name}/${cluster.name}`,
  sections,
  scope,
  ...loginKindsOf(sections),
  declared: declaredIn(sections),
  findDelivery: deliveryFinder(manifest, cluster),
});
