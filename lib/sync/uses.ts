import { listBindingRules, listDatacenters } from '../clients/consul/datacenters.ts';
import { listConsulTokens } from '../clients/consul/live-tokens.ts';
import type { LiveToken } from '../clients/live-token.ts';
import { listNomadTokens } from '../clients/nomad/live-tokens.ts';
import { listRegions } from '../clients/nomad/servers.ts';
import { messageOf } from '../core/errors.ts';
import type { TokenLinks } from '../kinds/kind.ts';
import { sectionsOf } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import { displayName, ruleName } from './binding-rules.ts';
import { declaredIn } from './declared.ts';
import { keyOf, type AclInventory, type Existing } from './inventory.ts';
import { linksOf, type Linking } from './links.ts';
import type { AclStep } from './steps.ts';

/** Enough of a marker to show whose secret it is. */
const NAME_SHOWN = 120;

/** A reason not to prune the object that has this key (A3). */
export interface Use {
  readonly key: string;
  readonly user: string;
  /** For a user that may be pruned itself. */
  readonly userKey?: string | undefined;
}

/** Steward cannot resolve a bind name such as `${value.team}`, so it does not protect a role from pruning. */
const usesByObject = (inventory: AclInventory, object: Linking, name: string, userKey?: string): Use[] =>
  linksOf(inventory, object).map(({ key }) => ({ key, user: `${object.kind.name} ${name}`, userKey }));

function usesByObjects(inventory: AclInventory, steps: readonly AclStep[]): Use[] {
  const replaced = new Set(steps.map(({ current }) => current?.key));
  const untouched = [...inventory.objects.values()].filter(({ key }) => !replaced.has(key));
  return [
    ...untouched.flatMap((object) =>
      usesByObject(inventory, object, displayName(inventory, object), object.key),
    ),
    ...steps.flatMap((step) => usesByObject(inventory, step, step.name)),
  ];
}

/** Keys that end in a name or in an id, as the token has them. */
const keysHeldBy = (inventory: AclInventory, token: TokenLinks): string[] =>
  inventory.sections.flatMap(({ kind }) =>
    kind.pruning === 'never' ? [] : kind.pruning.heldBy(token).map((name) => keyOf(inventory, kind, name)),
  );

const usesByDeclaredTokens = (inventory: AclInventory, cluster: Cluster): Use[] =>
  declaredTokens({ ...inventory.run.manifest, clusters: [cluster] }).flatMap(({ id, spec }) =>
    keysHeldBy(inventory, spec).map((key) => ({ key, user: `the declared token ${id}` })),
  );

const describeToken = ({ accessor, name }: LiveToken): string =>
  name ? `token ${accessor} (${name.slice(0, NAME_SHOWN)})` : `token ${accessor}`;

/** A cluster may have 100,000 tokens, so only their uses of `objects` are kept. `place` is a region or datacenter. */
async function usesByLiveTokens(
  inventory: AclInventory,
  objects: readonly Existing[],
  place?: string,
): Promise<Use[]> {
  const { run, cluster, client } = inventory;
  const keys = new Map(
    objects.flatMap(({ kind, id, key }) =>
      [key, keyOf(inventory, kind, id)].map((held) => [held, key] as const),
    ),
  );
  function keep(token: LiveToken): Use[] | undefined {
    const held = keysHeldBy(inventory, token).flatMap((key) => keys.get(key) ?? []);
    return held.length > 0 ? held.map((key) => ({ key, user: describeToken(token) })) : undefined;
  }
  const uses = await (cluster.type === 'nomad'
    ? listNomadTokens(client, run.clock.now(), keep, place)
    : listConsulTokens(client, keep, place));
  return uses.flat();
}

/** What another entry of the manifest names and does not declare itself. It may be a part of the same federation. */
function usesByEntry(inventory: AclInventory, cluster: Cluster): Use[] {
  const declared = declaredIn({ ...inventory, cluster, sections: sectionsOf(cluster) });
  const byObjects = [...declared.values()].flatMap(({ kind, name, declaration, rules = [] }) => [
    ...usesByObject(inventory, { kind, spec: declaration }, `${name} of ${cluster.name}`),
    ...rules.flatMap((spec) =>
      usesByObject(inventory, { kind: inventory.rules, spec }, `${ruleName(spec)} of ${cluster.name}`),
    ),
  ]);
  return [...byObjects, ...usesByDeclaredTokens(inventory, cluster)].filter(({ key }) => !declared.has(key));
}

/** Local tokens, and Consul's binding rules, are not replicated. `known` are the users that this cluster listed. */
async function usesInPlace(
  inventory: AclInventory,
  objects: readonly Existing[],
  place: string,
  known: ReadonlySet<string>,
): Promise<Use[]> {
  const { cluster, client, rules: kind } = inventory;
  const rules = cluster.type === 'consul' ? await listBindingRules(client, place) : [];
  const byRules = rules
    .filter(({ id }) => !inventory.objects.has(keyOf(inventory, kind, id)))
    .flatMap(({ spec }) => usesByObject(inventory, { kind, spec }, ruleName(spec)));
  const byTokens = (await usesByLiveTokens(inventory, objects, place)).filter(({ user }) => !known.has(user));
  return [...byRules, ...byTokens].map(({ key, user }) => ({ key, user: `${user} in ${place}` }));
}

export interface Uses {
  readonly uses: readonly Use[];
  /** By key, why not all of an object's users could be seen. */
  readonly unverified: ReadonlyMap<string, string>;
}

/** A federation shares its policies and roles, so every region or datacenter may use them. */
async function usesInFederation(
  inventory: AclInventory,
  objects: readonly Existing[],
  known: ReadonlySet<string>,
): Promise<Uses> {
  const { run, cluster, client, methods, rules } = inventory;
  const unverified = new Map<string, string>();
  const shared = objects.filter(({ kind }) => kind !== methods && kind !== rules);
  const listPlaces = cluster.type === 'nomad' ? listRegions : listDatacenters;
  const places = shared.length > 0 ? await listPlaces(client) : [];
  if (places.length <= 1) return { uses: [], unverified };

  const live = await Promise.all(
    places.map((place) =>
      usesInPlace(inventory, shared, place, known).catch((error: unknown) => {
        for (const { key } of shared)
          unverified.set(key, `It may be used in ${place}, which cannot be read. ${messageOf(error)}`);
        return [];
      }),
    ),
  );
  const entries = run.manifest.clusters.filter(
    ({ name, type }) => type === cluster.type && name !== cluster.name,
  );
  const keys = new Set(shared.map(({ key }) => key));
  const uses = [...live.flat(), ...entries.flatMap((entry) => usesByEntry(inventory, entry))];
  return { uses: uses.filter(({ key }) => keys.has(key)), unverified };
}

/** Who will still use `objects` once `steps` are made. */
export async function findUses(
  inventory: AclInventory,
  objects: readonly Existing[],
  steps: readonly AclStep[],
): Promise<Uses> {
  const byTokens = await usesByLiveTokens(inventory, objects);
  const { uses, unverified } = await usesInFederation(
    inventory,
    objects,
    new Set(byTokens.map(({ user }) => user)),
  );
  const byDeclared = usesByDeclaredTokens(inventory, inventory.cluster);
  return { uses: [...usesByObjects(inventory, steps), ...byDeclared, ...byTokens, ...uses], unverified };
}
