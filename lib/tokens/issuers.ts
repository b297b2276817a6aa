import { consulGrantsOf, consulIssuer, type ConsulTokenSpec } from '../clients/consul/tokens.ts';
import type { IssuedToken, Issuer, Tenancy } from '../clients/issuer.ts';
import { nomadGrantsOf, nomadIssuer, type NomadTokenSpec } from '../clients/nomad/tokens.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import { MARKER_PREFIX, readMarker, type MarkedToken } from './marker.ts';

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

export const grantsOf = (token: DeclaredToken): string[] =>
  token.type === 'nomad' ? nomadGrantsOf(token.spec) : consulGrantsOf(token.spec);

/** The token that a secret value stands for; nothing if the cluster refuses it. */
export const logInAs = async (
  run: Run,
  cluster: Cluster,
  token: Reference,
): Promise<IssuedToken | undefined> => (await issuerOf(run, cluster, token)).self();

/** The tokens that Steward has minted in a cluster, for any manifest and from any AWS account. */
export async function listMarked(
  run: Run,
  cluster: Cluster,
  tenancy: Tenancy,
  credential?: Reference,
): Promise<ListedToken[]> {
  const tokens = await (await issuerOf(run, cluster, credential)).list(MARKER_PREFIX, tenancy);
  return tokens.flatMap((token) => readMarker(token) ?? []).map((token) => ({ ...token, cluster }));
}
