import { listBindingRules, listDatacenters } from '../clients/consul/datacenters.ts';
import { listConsulTokens } from '../clients/consul/live-tokens.ts';
import { MissingRight } from '../clients/consul/rights.ts';
import type { LiveToken } from '../clients/live-token.ts';
import { listNomadTokens } from '../clients/nomad/live-tokens.ts';
import { hasLoginName, loginRecogniser } from '../clients/nomad/login-tokens.ts';
import { listRegions } from '../clients/nomad/servers.ts';
import { messageOf } from '../core/errors.ts';
import { memoize } from '../core/memoize.ts';
import { ruleName } from '../kinds/binding-rule.ts';
import { displayName, keyOf, type Existing, type Kind, type TokenLinks } from '../kinds/kind.ts';
import { readIssuedMarker } from '../logins/issued-marker.ts';
import { sectionsOf } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { accessOf } from '../manifest/declared-access.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import type { Reader } from '../run/run.ts';
import { manifestInMarker } from '../tokens/marker.ts';
import { declaredIn } from './declared.ts';
import { isLacking, type Inventory } from './inventory.ts';
import { linksOf, type Linking } from './links.ts';
import { untouchedBy, type AclStep } from './steps.ts';

const NAME_SHOWN = 120;

/** A reason not to prune the object that has this key (A3). */
export interface Use {
  readonly key: string;
  /** As people say it. */
  readonly user?: string;
  /** An object's key, or a live token's accessor. */
  readonly userKey?: string | undefined;
  /** In place of a user: why not all users could be seen. */
  readonly doubt?: string;
  /** Present if the use ends by itself: a login expires, Steward revokes its outgoing token, or an object is waiting to go. */
  readonly ends?: 'login' | 'token' | 'object' | undefined;
}

/** Steward cannot resolve a bind name such as `${value.team}`, so it does not protect a role from pruning. */
const usesByObject = (object: Linking, name: string, userKey?: string): Use[] =>
  linksOf(object).map(({ key }) => ({ key, user: `${object.kind.name} ${name}`, userKey }));

/** The uses that the cluster's objects will have once `steps` are made. */
export const usesByObjects = (inventory: Inventory, steps: readonly AclStep[]): Use[] => [
  ...untouchedBy(steps, inventory).flatMap((object) => usesByObject(object, displayName(object), object.key)),
  // A setting that a declaration leaves out may stay as it is, as a namespace's quota does.
  ...steps.flatMap(({ kind, name, current, spec }) =>
    usesByObject({ kind, spec: spec && { ...current?.spec, ...spec } }, name),
  ),
];

/** Keys that end in a name or in an id, as the token has them. */
const keysHeldBy = ({ sections }: Inventory, token: TokenLinks): string[] =>
  sections.flatMap(({ kind }) => kind.heldBy?.(token).map((name) => keyOf(kind, name)) ?? []);

export const usesByDeclaredTokens = (inventory: Inventory, cluster: Cluster): Use[] =>
  [
    ...declaredTokens({ ...inventory.manifest, clusters: [cluster] }).map(({ id, spec }) => ({
      spec,
      user: `the declared token ${id}`,
    })),
    ...accessOf(cluster).map(({ id, spec }) => ({ spec, user: `the access ${id}` })),
  ].flatMap(({ spec, user }) => keysHeldBy(inventory, spec).map((key) => ({ key, user })));

/** What another entry of the manifest names and does not declare itself. It may be a part of the same federation. */
function usesByEntry(inventory: Inventory, cluster: Cluster): Use[] {
  const declared = declaredIn(sectionsOf(cluster));
  const byObjects = [...declared.values()].flatMap(({ name, rules = [], ...object }) => [
    ...usesByObject(object, `${name} of ${cluster.name}`),
    ...rules.flatMap((spec) =>
      usesByObject({ kind: inventory.rules, spec }, `${ruleName(spec)} of ${cluster.name}`),
    ),
  ]);
  return [...byObjects, ...usesByDeclaredTokens(inventory, cluster)].filter(({ key }) => !declared.has(key));
}

/** A cluster may have 100,000 tokens, so only their uses of `objects` are kept. `place` is a region or datacenter. */
async function usesByLiveTokens(
  reader: Reader,
  inventory: Inventory,
  objects: readonly Existing[],
  place?: string,
): Promise<Use[]> {
  const keys = new Map<string, string>();
  for (const { kind, id, key } of objects) for (const held of [key, keyOf(kind, id)]) keys.set(held, key);
  const { manifest, cluster } = inventory;
  const client = await reader.connect(cluster);
  const heldBy = (token: LiveToken): string[] =>
    keysHeldBy(inventory, token).flatMap((key) => keys.get(key) ?? []);
  // The anonymous token counts as the object that it is, with the links that it will have after the sync.
  const ids = new Set([...inventory.objects.values()].map(({ id }) => id));
  const keep = (token: LiveToken): LiveToken | undefined =>
    heldBy(token).length > 0 && !ids.has(token.accessor) ? token : undefined;
  const tokens = await (cluster.type === 'nomad'
    ? listNomadTokens(client, reader.clock.now(), keep, place)
    : listConsulTokens(client, keep, place));
  const recogniser = memoize(loginRecogniser);

  async function usesBy(token: LiveToken): Promise<Use[]> {
    const { accessor, name, expiresAt } = token;
    const uses = (user: string, ends?: Use['ends'], held = heldBy(token)): Use[] =>
      held.map((key) => ({ key, user, ends, userKey: accessor }));
    const minter = manifestInMarker(name);
    // A declaration that still names the object is a use of its own, which does not end.
    if (minter === manifest.name) return uses(`the outgoing token ${accessor}`, 'token');
    if (minter) return uses(`token ${accessor} of the manifest ${minter}`);
    const user = name ? `token ${accessor} (${name.slice(0, NAME_SHOWN)})` : `token ${accessor}`;
    if (expiresAt === undefined) return uses(user);
    const login = `the login ${accessor} until ${new Date(expiresAt).toISOString()}`;
    if (token.authMethod || readIssuedMarker(name)) return uses(login, 'login');
    if (cluster.type === 'consul') return uses(user);
    if (hasLoginName(token)) return uses(login, 'login');
    const authMethod = (await recogniser(client))(token);
    return authMethod ? uses(login, 'login', heldBy({ ...token, authMethod })) : uses(user);
  }
  return (await Promise.all(tokens.map(usesBy))).flat();
}

/** A federation shares its policies and roles, but not its local tokens or Consul's binding rules. */
async function usesInFederation(
  reader: Reader,
  inventory: Inventory,
  shared: readonly Existing[],
  knownUsers: ReadonlySet<string | undefined>,
): Promise<Use[]> {
  const { manifest, cluster, rules: kind } = inventory;
  const client = await reader.connect(cluster);
  const places = await (cluster.type === 'nomad' ? listRegions(client) : listDatacenters(client));
  if (places.length <= 1) return [];

  async function usesIn(place: string): Promise<Use[]> {
    try {
      const rules = cluster.type === 'consul' ? await listBindingRules(client, place) : [];
      const byRules = rules.flatMap(({ id, spec }) =>
        usesByObject({ kind, spec }, ruleName(spec), keyOf(kind, id)),
      );
      return [...byRules, ...(await usesByLiveTokens(reader, inventory, shared, place))]
        .filter(({ userKey }) => !knownUsers.has(userKey))
        .map(({ key, user, ends }) => ({ key, ends, user: `${user} in ${place}` }));
    } catch (error) {
      const doubt = `It may be used in ${place}, which cannot be read. ${messageOf(error)}`;
      return shared.map(({ key }) => ({ key, doubt }));
    }
  }
  const live = await Promise.all(places.map(usesIn));
  const entries = manifest.clusters.filter(
    ({ name, type }) => type === cluster.type && name !== cluster.name,
  );
  const keys = new Set(shared.map(({ key }) => key));
  return [...live.flat(), ...entries.flatMap((entry) => usesByEntry(inventory, entry))].filter(({ key }) =>
    keys.has(key),
  );
}

/** The uses by objects of the kinds that the inventory has left out, such as someone else's Consul namespace. */
async function usesByUnlisted(reader: Reader, { cluster, unlisted = new Set() }: Inventory): Promise<Use[]> {
  // A namespace's defaults are objects of `default`, whatever another namespace has under their names.
  if (cluster.type === 'consul' && (cluster.namespace ?? 'default') !== 'default') return [];
  const client = await reader.connect(cluster);
  async function usesOf(kind: Kind): Promise<Use[]> {
    const listed = await kind.collection.list?.(client, []).catch((error: unknown) => {
      // A credential for ACL objects alone still prunes those.
      if (error instanceof MissingRight || isLacking(kind, error)) return [];
      throw error;
    });
    return (listed ?? []).flatMap(({ name, spec }) => usesByObject({ kind, spec }, name));
  }
  return (await Promise.all([...unlisted].filter(({ links }) => links.length > 0).map(usesOf))).flat();
}

/** Who uses these objects, apart from those in the inventory. No token holds data. */
export async function readUses(
  reader: Reader,
  inventory: Inventory,
  objects: readonly Existing[],
): Promise<Use[]> {
  const access = objects.filter(({ kind }) => kind.category === 'access');
  if (access.length === 0) return [];
  const byTokens = await usesByLiveTokens(reader, inventory, access);
  const knownUsers = new Set([...inventory.objects.keys(), ...byTokens.map(({ userKey }) => userKey)]);
  const shared = access.filter(({ kind }) => kind !== inventory.methods && kind !== inventory.rules);
  const elsewhere = shared.length > 0 ? await usesInFederation(reader, inventory, shared, knownUsers) : [];
  const byUnlisted = shared.length > 0 ? await usesByUnlisted(reader, inventory) : [];
  return [...usesByDeclaredTokens(inventory, inventory.cluster), ...byTokens, ...elsewhere, ...byUnlisted];
}
