// A cluster's estate as a manifest or a plan would have it.

import {
  byName,
  nameIn,
  NOMAD_ANONYMOUS,
  type Binding,
  type Estate,
  type Grants,
  type StoredPolicy,
} from '../access/estate.ts';
import { BUILT_IN_POLICIES } from '../access/policies/consul.ts';
import type { Origin } from '../access/sources.ts';
import { Sensitive } from '../core/sensitive.ts';
import type { Existing } from '../kinds/kind.ts';
import type { Cluster } from '../manifest/cluster.ts';

/** The kinds that an estate is made of, by their names. */
export const ORIGINS: ReadonlyMap<string, Origin['kind']> = new Map([
  ['policy', 'policy'],
  ['role', 'role'],
  ['binding rule', 'binding'],
  ['built-in token', 'anonymous'],
]);

type PolicySpec = Pick<StoredPolicy, 'datacenters' | 'jobAcl'> & { readonly rules?: unknown };

/** One object's new settings. A deletion has none. */
export interface Revision extends Omit<Origin, 'field'> {
  readonly spec: (PolicySpec & Grants & Omit<Binding, 'id'>) | undefined;
}

function storedPolicy(name: string, { rules, datacenters, jobAcl }: PolicySpec): StoredPolicy {
  const policy = { name, datacenters, jobAcl };
  if (rules instanceof Sensitive) return { ...policy, rules: rules.reveal(), isSecret: true };
  return typeof rules === 'string' ? { ...policy, rules } : { ...policy, reference: JSON.stringify(rules) };
}

/** A policy or role is deleted only once no token holds it, so its deletion reaches only the jobs that it is attached to. */
export function revised(estate: Estate, revisions: readonly Revision[]): Estate {
  const [policies, roles] = [new Map(estate.policies), new Map(estate.roles)];
  const bindings = new Map(estate.bindings.map((rule) => [rule.id, rule]));
  let { anonymous } = estate;
  for (const { kind, id, spec } of revisions) {
    const policy = kind === 'policy' && policies.get(id);
    if (kind === 'policy' && spec) policies.set(id, storedPolicy(id, spec));
    else if (policy) policies.set(id, policy.jobAcl ? { ...policy, jobAcl: undefined } : policy);
    else if (kind === 'role' && spec) roles.set(id, { ...spec, name: id });
    else if (kind === 'binding' && spec) bindings.set(id, { ...spec, id });
    else if (kind === 'binding') bindings.delete(id);
    else if (kind === 'anonymous') anonymous = spec ?? {};
  }
  return { ...estate, policies, roles, anonymous, bindings: [...bindings.values()] };
}

/** The policies, roles and anonymous token that a manifest declares. */
export function declaredRevisions(cluster: Cluster): Revision[] {
  const of = (kind: Origin['kind'], declarations: Readonly<Record<string, object>>): Revision[] =>
    Object.entries(declarations).map(([name, spec]) => ({ kind, id: nameIn(cluster.type, name), spec }));
  return [
    ...of('policy', cluster.policies),
    ...of('role', cluster.roles),
    ...(cluster.type === 'consul' ? of('anonymous', cluster.anonymousToken) : []),
  ];
}

/** What is known of a cluster that nobody has asked. */
export function assumedEstate(product: Cluster['type']): Estate {
  const builtIn = product === 'consul' ? BUILT_IN_POLICIES : { anonymous: '' };
  return {
    product,
    server: {},
    policies: byName(
      product,
      Object.entries(builtIn).map(([name, rules]) => ({ name, rules })),
    ),
    roles: new Map(),
    bindings: [],
    anonymous: product === 'nomad' ? NOMAD_ANONYMOUS : {},
    isPartial: true,
  };
}

/** A cluster gives back in the clear the rules that came from a secret. Their owner's claim says which did (S1). */
export function withSecrets(estate: Estate, objects: Iterable<Existing>): Estate {
  const policies = new Map(estate.policies);
  for (const { kind, name, masked } of objects) {
    const id = nameIn(estate.product, name);
    const policy = kind.name === 'policy' && masked?.includes('rules') && policies.get(id);
    if (policy) policies.set(id, { ...policy, isSecret: true });
  }
  return { ...estate, policies };
}
