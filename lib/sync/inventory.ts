import type { HttpClient } from '../clients/http/client.ts';
import { inCluster, type Failure } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import type { BindingRule } from '../kinds/binding-rule.ts';
import type { ClusterObject, Collection, KindContext } from '../kinds/collection.ts';
import type { Kind } from '../kinds/kind.ts';
import { sectionsOf, type Section } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { deliveryFinder, type DeliveryFinder } from '../manifest/delivered-parts.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { Ledger, type LastWrite } from './ledger.ts';
import { withMasks } from './masking.ts';

/** An object that the cluster has. */
export interface Existing<Spec = object> extends ClusterObject<Spec> {
  readonly kind: Kind;
  readonly key: string;
  readonly sent?: LastWrite | undefined;
  /** Of an object that is shared with other writers: the parts that are its owner's. */
  readonly parts?: readonly string[] | undefined;
}

/** What a cluster holds of each kind. Reading it writes nothing. */
export interface AclInventory extends KindContext {
  readonly run: Run;
  readonly cluster: Cluster;
  readonly sections: readonly Section[];
  /** The kind whose objects have binding rules, and the kind of those. */
  readonly methods: Kind;
  readonly rules: Kind;
  readonly collectionOf: (kind: Kind) => Collection;
  readonly findDelivery: DeliveryFinder;
  /** Only Nomad has one. */
  readonly ledger: Ledger | undefined;
  /** By key. Until it is read, an object is only as complete as the list had it. */
  readonly objects: Map<string, Existing>;
}

/** `policy/deploy`: the same for any two names that the cluster takes for one. */
export const keyOf = ({ cluster }: { cluster: Cluster }, kind: Kind, name: string): string =>
  `${kind.name}/${cluster.type === 'consul' ? name.toLowerCase() : name}`;

export function emptyInventory(run: Run, cluster: Cluster, client: HttpClient): AclInventory {
  // With the cluster's name, because two entries of one manifest may reach the same objects, as datacenters do.
  const context = { client, timing: run, owner: `${run.manifest.name}/${cluster.name}` };
  const sections = sectionsOf(cluster);
  const methods = sections.find(({ kind }) => kind.rules)?.kind;
  if (!methods?.rules) throw new Error(`No kind of ${cluster.type} has binding rules.`);

  return {
    ...context,
    run,
    cluster,
    sections,
    methods,
    rules: methods.rules,
    collectionOf: memoize((kind: Kind) => kind.collection(context)),
    findDelivery: deliveryFinder(run.manifest, cluster),
    ledger: undefined,
    objects: new Map(),
  };
}

/** Fails if any list is refused, so success proves that the credential sees everything. */
export async function readInventory(run: Run, cluster: Cluster): Promise<AclInventory> {
  const inventory = emptyInventory(run, cluster, await run.connect(cluster));
  const { client, owner, sections, rules, collectionOf } = inventory;
  // Before the lists, so that an entry with no object is one whose object is really gone.
  const ledger = cluster.type === 'nomad' ? await Ledger.read(client, run, owner) : undefined;
  async function list(kind: Kind, wanted: readonly string[]): Promise<Existing[]> {
    return (await collectionOf(kind).list(wanted)).map((object) => {
      const key = keyOf(inventory, kind, object.name);
      return withMasks({ ...object, ...ledger?.entryOf(key, object), kind, key });
    });
  }
  const lists = await Promise.all([
    ...sections.map(({ kind, declarations }) => {
      const prunable = kind.pruning === 'never' ? [] : ledger?.namesUnder(keyOf(inventory, kind, ''));
      return list(kind, [...Object.keys(declarations), ...(prunable ?? [])]);
    }),
    list(rules, []),
  ]);
  const objects = new Map(lists.flat().map((object) => [object.key, object]));
  ledger?.retain((key) => objects.has(key));
  return { ...inventory, ledger, objects };
}

export const objectsOf = ({ objects }: AclInventory, kind: Kind): Existing[] =>
  [...objects.values()].filter((object) => object.kind === kind);

export const rulesIn = (inventory: AclInventory): Existing<BindingRule>[] =>
  objectsOf(inventory, inventory.rules);

export const methodKeyOf = (inventory: AclInventory, rule: BindingRule): string =>
  keyOf(inventory, inventory.methods, rule.authMethod ?? '');

/** The cluster's binding rules, by the key of their auth method. */
export const rulesByMethod = (inventory: AclInventory): Map<string, Existing<BindingRule>[]> =>
  groupBy(rulesIn(inventory), ({ spec }) => methodKeyOf(inventory, spec));

export const isOurs = ({ owner }: AclInventory, object: Existing): boolean => object.owner === owner;

/** An owner with our manifest's name and a cluster key that no longer exists is us, before a rename. */
export function otherOwnerOf(
  { run: { manifest }, cluster }: AclInventory,
  object: Existing | undefined,
): string | undefined {
  const [manifestName, clusterName] = object?.owner?.split('/') ?? [];
  const isOtherCluster = manifest.clusters.some(({ name }) => name === clusterName && name !== cluster.name);
  return manifestName !== manifest.name || isOtherCluster ? object?.owner : undefined;
}

/** Completes these objects in the inventory, and returns those that could not be read. */
export async function readInFull(
  inventory: AclInventory,
  wanted: readonly Existing[],
): Promise<{ unread: Set<string>; failures: Failure[] }> {
  const { run, cluster, objects } = inventory;
  const unread = new Set(wanted.map(({ key }) => key));
  const { failures } = await attemptEach(
    run,
    wanted,
    ({ kind, name }) => inCluster(cluster, `${kind.name} ${name}`),
    async (listed) => {
      const { read } = inventory.collectionOf(listed.kind);
      const full = read ? await read(listed) : listed;
      if (full) objects.set(listed.key, withMasks({ ...listed, ...full }));
      else objects.delete(listed.key);
      unread.delete(listed.key);
    },
  );
  return { unread, failures };
}
