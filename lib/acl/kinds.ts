import { describeGrants } from '../clients/consul/grants.ts';
import type { HttpClient } from '../clients/http/client.ts';
import type { AclObject, AclStore, Collection, Spec } from '../kinds/acl-store.ts';
import { grantsOf } from '../kinds/consul/acl-fields.ts';
import { consulAclStore } from '../kinds/consul/acl.ts';
import { nomadAclStore } from '../kinds/nomad/acl.ts';
import type { Cluster, ConsulCluster, NomadCluster } from '../manifest/cluster.ts';
import type { Run } from '../run/run.ts';

export type KindName = 'namespace' | 'node pool' | 'policy' | 'role' | 'auth method' | 'binding rule';

/** All that the reconciler knows about one kind of object. */
export interface Kind {
  readonly name: KindName;
  readonly collection: Collection;
  /** The form in which two specs are compared and shown. */
  readonly comparable?: (spec: Spec) => Spec;
  /** Why the cluster would not make this update. */
  readonly refuses?: (before: Spec, after: Spec) => string | undefined;
  /** The cluster does not give back all that it is sent. */
  readonly hides?: boolean;
  /**
   * A harmless variant of a spec. Nomad hashes an object's values with nothing between them, and drops a write that
   * leaves the hash as it was, as `[ab]` to `[a, b]` does. Such a write has to go by way of the variant.
   */
  readonly detour?: (spec: Spec) => Spec;
}

export interface NamedKind extends Kind {
  readonly manifestKey: string;
  readonly declared: Readonly<Record<string, Spec & { readonly bindingRules?: readonly Spec[] | undefined }>>;
  /** It holds more than access, so it is never pruned. */
  readonly isPermanent?: boolean;
}

/** A cluster's kinds, each after those that it may refer to. */
export interface Catalogue {
  readonly named: readonly NamedKind[];
  readonly rules: Kind;
  readonly holders: AclStore['holders'];
  /** `policy/deploy`: the same for any two names that the cluster takes for one. */
  readonly keyOf: (kind: KindName, name: string) => string;
  /** Where there is a default auth method. */
  readonly demote?: (method: AclObject) => Promise<void>;
}

type SharedKey = 'policies' | 'roles' | 'authMethods';

export const textAt = (spec: Spec, key: string): string => (typeof spec[key] === 'string' ? spec[key] : '');
export const textsAt = (spec: Spec, key: string): string[] => [spec[key] ?? []].flat().map(String);

const asSet =
  (key: string) =>
  (spec: Spec): Spec => ({ ...spec, [key]: [...new Set(textsAt(spec, key))].toSorted() });

/** A store and a cluster's declarations name each kind by the same key. */
const kindsOf =
  <Key extends string>(store: Record<Key, Collection>, cluster: Record<Key, NamedKind['declared']>) =>
  (name: KindName, key: Key): NamedKind => ({
    name,
    manifestKey: key,
    collection: store[key],
    declared: cluster[key],
  });

function nomadKinds(run: Run, cluster: NomadCluster, nomad: HttpClient): Catalogue {
  const store = nomadAclStore(nomad, run);
  const detour = (spec: Spec): Spec => ({ ...spec, description: spec.description ? '' : '-' });
  const kind = kindsOf<'namespaces' | 'nodePools' | SharedKey>(store, cluster);
  return {
    named: [
      { ...kind('namespace', 'namespaces'), isPermanent: true },
      { ...kind('node pool', 'nodePools'), isPermanent: true },
      kind('policy', 'policies'),
      { ...kind('role', 'roles'), comparable: asSet('policies'), detour },
      {
        ...kind('auth method', 'authMethods'),
        hides: true,
        detour: (spec) => ({ ...spec, tokenNameFormat: `${textAt(spec, 'tokenNameFormat')}-` }),
      },
    ],
    rules: { name: 'binding rule', collection: store.bindingRules, detour },
    holders: store.holders,
    keyOf: (name, object) => `${name}/${object}`,
    demote: store.demote,
  };
}

function consulKinds(owner: string, cluster: ConsulCluster, consul: HttpClient): Catalogue {
  const store = consulAclStore(consul, owner);
  const kind = kindsOf<SharedKey>(store, cluster);
  return {
    named: [
      { ...kind('policy', 'policies'), comparable: asSet('datacenters') },
      {
        ...kind('role', 'roles'),
        comparable: (spec) => ({ description: spec.description, grants: describeGrants(grantsOf(spec)) }),
      },
      {
        ...kind('auth method', 'authMethods'),
        comparable: (spec) => ({ ...spec, tokenLocality: spec.tokenLocality ?? 'local' }),
        refuses: (before, after) =>
          before.type === after.type
            ? undefined
            : "Consul cannot change a method's type. Declare the new one under another name.",
      },
    ],
    rules: { name: 'binding rule', collection: store.bindingRules },
    holders: store.holders,
    keyOf: (name, object) => `${name}/${object.toLowerCase()}`,
  };
}

/** With the cluster's name, because two entries of one manifest may reach the same objects, as datacenters do. */
export const ownerName = (run: Run, cluster: Cluster): string => `${run.manifest.name}/${cluster.name}`;

export const catalogueOf = (run: Run, cluster: Cluster, client: HttpClient): Catalogue =>
  cluster.type === 'nomad'
    ? nomadKinds(run, cluster, client)
    : consulKinds(ownerName(run, cluster), cluster, client);
