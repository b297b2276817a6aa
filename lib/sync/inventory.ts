import { MissingRight } from '../clients/consul/rights.ts';
import { answered } from '../clients/http/request.ts';
import { inCluster, type Failure } from '../core/failure.ts';
import { distinct, groupBy } from '../core/group-by.ts';
import type { BindingRule } from '../kinds/binding-rule.ts';
import type { ClusterObject } from '../kinds/collection.ts';
import { keyOf, type Existing, type Kind } from '../kinds/kind.ts';
import { attemptEach } from '../run/each.ts';
import type { Reader } from '../run/run.ts';
import { methodKeyOf } from './binding-rules/methods.ts';
import type { Declarations } from './declared.ts';
import { Ledger } from './ownership/ledger.ts';
import { withMasks } from './ownership/masking.ts';
import { credentialDigest, isOurs } from './ownership/owners.ts';

/** What a cluster holds, beside what is asked of it. It has no client. */
export interface Inventory extends Declarations {
  /** By key. Until it is read, an object is only as complete as the list had it. */
  readonly objects: Map<string, Existing>;
  readonly ledger: Ledger;
  /** The kinds that this server lacks, and the keys of the objects that it cannot have, each with its remedy. */
  readonly lacking: ReadonlyMap<Kind | string, string>;
  /** The kinds that were not asked for, so that nothing is known of their objects. */
  readonly unlisted?: ReadonlySet<Kind>;
  /** The keys of the objects that could not be read in full. */
  readonly unread: Set<string>;
  readonly now: number;
}

/** Whether a call failed because the server has no such kind. */
export const isLacking = ({ mayBeLacking }: Kind, error: unknown): boolean =>
  mayBeLacking && answered(error, mayBeLacking.answer);

/** Fails if any list is refused, so success proves that the credential sees everything. */
export async function readInventory(
  reader: Reader,
  asked: Declarations,
  { isImport = false } = {},
): Promise<Inventory> {
  const client = await reader.connect(asked.cluster);
  const declarations = { ...asked, credential: await credentialDigest(reader, asked.cluster) };
  // Before the lists, so that an entry with no object is one whose object is really gone.
  const ledger = await Ledger.read(client, declarations);
  const lacking = new Map<Kind | string, string>();
  const unlisted = new Set<Kind>();

  /** A rejection handler. `subject` is a kind, or the key of one object. */
  const ifLacking =
    (kind: Kind, subject: Kind | string) =>
    (error: unknown): undefined => {
      if (!kind.mayBeLacking || !isLacking(kind, error)) throw error;
      lacking.set(subject, kind.mayBeLacking.remedy);
    };

  async function fetch(kind: Kind, wanted: readonly string[]): Promise<ClusterObject[]> {
    const { list: listAll, find } = kind.collection;
    if (isImport || !find) return (await listAll?.(client, wanted).catch(ifLacking(kind, kind))) ?? [];
    const names = distinct(wanted, (name) => keyOf(kind, name));
    const found = names.map((name) => find(client, name).catch(ifLacking(kind, keyOf(kind, name))));
    return (await Promise.all(found)).flatMap((object) => object ?? []);
  }

  async function list(kind: Kind, declaredNames: readonly string[]): Promise<Existing[]> {
    const wanted = [...declaredNames, ...ledger.namesUnder(keyOf(kind, ''))];
    // Only the ledger can tell, with no list, that nothing of a kind is ours.
    if (kind.mayBeLacking && kind.ownerIn === 'ledger' && wanted.length === 0 && !isImport) {
      unlisted.add(kind);
      return [];
    }
    const primary = await kind.primaryElsewhere?.(client);
    if (primary) {
      lacking.set(kind, `Declare it under a cluster in ${primary}, the primary datacenter.`);
      unlisted.add(kind);
      return [];
    }
    const listed = await fetch(kind, wanted).catch((error: unknown) => {
      // A credential for ACL objects alone can still import those.
      if (!isImport || wanted.length > 0 || !(error instanceof MissingRight)) throw error;
      reader.log.warn(`${asked.cluster.name}: every ${kind.name} is left out. ${error.message}`);
      return [];
    });
    return listed
      .map((object) => ({ ...object, kind, key: keyOf(kind, object.name) }))
      .map((object) => withMasks({ ...object, ...ledger.claimTo(object) }));
  }
  const lists = await Promise.all([
    ...declarations.sections.map((section) => list(section.kind, Object.keys(section.declarations))),
    list(declarations.rules, []),
  ]);
  const objects = new Map(lists.flat().map((object) => [object.key, object]));
  ledger.retain((key) => objects.has(key));
  return { ...declarations, objects, ledger, lacking, unlisted, unread: new Set(), now: reader.clock.now() };
}

/** Completes these objects in the inventory. */
export async function readInFull(
  reader: Reader,
  { cluster, objects, unread }: Inventory,
  wanted: readonly Existing[],
): Promise<Failure[]> {
  const client = await reader.connect(cluster);
  for (const { key } of wanted) unread.add(key);
  const { failures } = await attemptEach(
    reader,
    wanted,
    ({ kind, name }) => inCluster(cluster, `${kind.name} ${name}`),
    async (listed) => {
      const { read } = listed.kind.collection;
      const full = read ? await read(client, listed) : listed;
      if (full) objects.set(listed.key, withMasks({ ...listed, ...full }));
      else objects.delete(listed.key);
      unread.delete(listed.key);
    },
  );
  return failures;
}

export const objectsOf = ({ objects }: Inventory, kind: Kind): Existing[] =>
  [...objects.values()].filter((object) => object.kind === kind);

export const rulesIn = (inventory: Inventory): Existing<BindingRule>[] =>
  objectsOf(inventory, inventory.rules);

/** The cluster's binding rules, by the key of their auth method. */
export const rulesByMethod = (inventory: Inventory): Map<string, Existing<BindingRule>[]> =>
  groupBy(rulesIn(inventory), ({ spec }) => methodKeyOf(inventory, spec));

/** Whether the manifest speaks for an object. It does for every rule of a method that declares its whole list. */
export const isDeclared = (inventory: Inventory, { kind, key, spec }: Existing): boolean =>
  kind === inventory.rules
    ? inventory.declared.get(methodKeyOf(inventory, spec))?.rules !== undefined
    : inventory.declared.has(key);

/** What is ours, and no longer declared. */
export const undeclaredIn = (inventory: Inventory): Existing[] =>
  [...inventory.objects.values()].filter(
    (object) => isOurs(inventory, object) && !isDeclared(inventory, object),
  );

/** A rule that someone else has added to a method of ours. On an adopted method it may be older than our hold. */
export function isIntruder(inventory: Inventory, { kind, owner, spec }: Existing): boolean {
  if (kind !== inventory.rules || owner) return false;
  const method = inventory.objects.get(methodKeyOf(inventory, spec));
  return method?.owner !== undefined && method.adoptedAt === undefined;
}
