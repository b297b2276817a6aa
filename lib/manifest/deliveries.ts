import { StewardError } from '../core/errors.ts';
import { groupBy } from '../core/group-by.ts';
import { Sensitive } from '../core/sensitive.ts';
import { readKey } from '../kinds/consul/kv.ts';
import { nomadVariable } from '../targets/nomad-variable.ts';
import {
  overlap,
  placeOfSource,
  type DeclaredDelivery,
  type Destination,
  type Place,
  type Refusal,
} from '../targets/target.ts';
import { inAws, type AwsSource } from '../values/references.ts';
import type { Cluster, ConsulCluster, Manifest, NomadCluster } from './cluster.ts';
import type { DeclaredToken } from './declared-tokens.ts';

/** A place that a token is delivered to, with the clusters and the AWS access that this takes. */
export interface Delivery extends Omit<Destination, 'clusters'> {
  readonly clusters: readonly Cluster[];
}

export const locate = (
  { clusters }: Manifest,
  token: DeclaredToken,
  { target, spec }: DeclaredDelivery,
): Destination | Refusal => target.locate(spec, { tokenCluster: token.cluster.name, clusters });

export function deliveriesOf(manifest: Manifest, token: DeclaredToken): Delivery[] {
  return token.spec.deliver.map((declared) => {
    const found = locate(manifest, token, declared);
    if ('refusal' in found)
      throw new StewardError('invalid-manifest', `${token.id}: ${found.key} ${found.refusal}`);
    return { ...found, clusters: manifest.clusters.filter(({ name }) => found.clusters.includes(name)) };
  });
}

export const placeOf = ({ place: { name, part } }: Delivery): string => (part ? `${name} (${part})` : name);

/** Each entry of `deliver` as one line, in no order of the manifest's. */
export const deliveryLinesOf = ({ spec }: DeclaredToken): string[] =>
  spec.deliver.map(({ target, spec: place }) => target.describe(place)).toSorted();

/** A place that holds its value in base64. */
const decoded = (destination: Destination): Destination => ({
  ...destination,
  async read(clients) {
    const { value, ...contents } = await destination.read(clients);
    return { ...contents, value: value && new Sensitive(Buffer.from(value.reveal(), 'base64').toString()) };
  },
});

type Copy = readonly [destination: Destination, source: AwsSource];

const copiesInVariables = (cluster: NomadCluster): Copy[] =>
  Object.values(cluster.variables).flatMap(({ namespace, path, items, itemsFrom = [] }) =>
    [...itemsFrom.map((source) => ['secret_id', source] as const), ...Object.entries(items)].flatMap(
      ([item, source]): Copy[] => {
        if (!source || !inAws(source)) return [];
        const { target, spec } = nomadVariable.parse({ namespace, path, item });
        const found = target.locate(spec, { tokenCluster: cluster.name, clusters: [cluster] });
        return 'refusal' in found ? [] : [[found, source]];
      },
    ),
  );

const keyAt = (cluster: string, path: string): Destination => ({
  place: { name: `the key ${path} of ${cluster}` },
  clusters: [cluster],
  awsAccess: [],
  read: async (reader) => ({
    value: await readKey(await reader.connect(cluster), path),
    // Consul does not say when a key was written.
    changedAt: Infinity,
    write: () => Promise.reject(new Error('Only the sync writes a key.')),
  }),
});

const copiesInKeys = ({ name, keys }: ConsulCluster): Copy[] =>
  Object.entries(keys).flatMap(([path, { value }]): Copy[] =>
    inAws(value) ? [[keyAt(name, path), value]] : [],
  );

/** The variables' items and the keys that the sync fills from a secret or a parameter, which may hold a token. */
const copiesIn = ({ clusters }: Manifest): (Delivery & { readonly source: Place })[] =>
  clusters.flatMap((cluster) =>
    (cluster.type === 'nomad' ? copiesInVariables(cluster) : copiesInKeys(cluster)).map(
      ([found, source]) => ({
        ...(source.encoding ? decoded(found) : found),
        clusters: [cluster],
        source: placeOfSource(source),
      }),
    ),
  );

/** Finds the items that the sync fills from a token's secret, or from a place that it is delivered to. */
export function copiesOf(manifest: Manifest): (token: DeclaredToken) => Delivery[] {
  const bySource = groupBy(copiesIn(manifest), ({ source }) => source.name);
  return (token) =>
    [placeOfSource(token), ...deliveriesOf(manifest, token).map(({ place }) => place)].flatMap((place) =>
      (bySource.get(place.name) ?? []).filter(({ source }) => overlap(source, place)),
    );
}
