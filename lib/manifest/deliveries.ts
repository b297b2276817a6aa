import { StewardError } from '../core/errors.ts';
import type { DeclaredDelivery, Destination, Refusal } from '../targets/target.ts';
import type { Cluster, Manifest } from './cluster.ts';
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
