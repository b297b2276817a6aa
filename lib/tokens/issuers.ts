import { consulIssuer, type ConsulTokenSpec } from '../clients/consul/tokens.ts';
import type { Issuer, Tenancy } from '../clients/issuer.ts';
import { nomadIssuer, type NomadTokenSpec } from '../clients/nomad/tokens.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import { markerPrefix, readMarker, type MarkedToken } from './marker.ts';

/** A marked token, and the cluster that listed it. */
export interface ListedToken extends MarkedToken {
  readonly cluster: Cluster;
}

/** Acts as `credential`: by default the cluster's own, and with `null` as nobody. */
export async function issuerOf(
  run: Run,
  cluster: Cluster,
  credential?: Reference | null,
): Promise<Issuer<NomadTokenSpec | ConsulTokenSpec>> {
  const client = await run.connect(cluster, credential);
  return cluster.type === 'nomad' ? nomadIssuer(client) : consulIssuer(client);
}

export const tenancyOf = ({ type, spec }: DeclaredToken): Tenancy =>
  type === 'consul' ? { namespace: spec.namespace, partition: spec.partition } : {};

/** The tokens that a manifest of this name has minted in a cluster, from any AWS account. */
export async function listMarked(
  run: Run,
  cluster: Cluster,
  tenancy: Tenancy,
  credential?: Reference,
): Promise<ListedToken[]> {
  const { name } = run.manifest;
  const tokens = await (await issuerOf(run, cluster, credential)).list(markerPrefix(name), tenancy);
  return tokens.flatMap((token) => readMarker(name, token) ?? []).map((token) => ({ ...token, cluster }));
}
