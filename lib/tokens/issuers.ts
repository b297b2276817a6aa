import { consulGrantsOf, consulIssuer, type ConsulTokenSpec } from '../clients/consul/tokens.ts';
import type { IssuedToken, Issuer, Onlooker, Tenancy } from '../clients/issuer.ts';
import { nomadGrantsOf, nomadIssuer, type NomadTokenSpec } from '../clients/nomad/tokens.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { TokenRights } from '../manifest/tokens.ts';
import { maySend } from '../run/origin.ts';
import type { Reader, Run } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import type { StoredToken } from '../values/stored-token.ts';
import { readMarker, type MarkedToken } from './marker.ts';

/** A marked token, and the cluster that listed it. */
export interface ListedToken extends MarkedToken {
  readonly cluster: Cluster;
}

export const issuerOf = ({ type }: Pick<Cluster, 'type'>): Issuer<NomadTokenSpec | ConsulTokenSpec> =>
  type === 'nomad' ? nomadIssuer : consulIssuer;

export const tenancyOf = ({ type, spec }: TokenRights): Tenancy =>
  type === 'consul' ? { namespace: spec.namespace, partition: spec.partition } : {};

export const grantsOf = (token: TokenRights): string[] =>
  token.type === 'nomad' ? nomadGrantsOf(token.spec) : consulGrantsOf(token.spec);

/** The token that a secret value stands for, by default the cluster's credential. Nothing, if the cluster refuses it. */
export const logInAs = async (
  reader: Reader,
  cluster: Cluster,
  token?: Reference,
): Promise<IssuedToken | undefined> => issuerOf(cluster).self(await reader.connect(cluster, token));

/** As `logInAs`, for a secret's value. Nothing, too, if the token may not be sent to that address (R7). */
export async function logInAsStored(
  reader: Reader,
  cluster: Cluster,
  stored: StoredToken,
): Promise<IssuedToken | undefined> {
  const self = maySend(cluster, stored) ? await logInAs(reader, cluster, stored.secret_id) : undefined;
  // Behind a proxy that drops the header, the answer is about the anonymous token.
  return self?.accessor === stored.accessor_id ? self : undefined;
}

/** How the markers of rotated and of issued tokens both start, so that one list finds the two. */
const ANY_MARKER = 'steward';

export interface Minted {
  readonly marked: ListedToken[];
  /** The others that may be Steward's, among them every issued token. */
  readonly unmarked: IssuedToken[];
}

/** The tokens that Steward has minted in a cluster, for any manifest and from any AWS account. */
export async function listMinted(
  reader: Reader,
  cluster: Cluster,
  tenancy: Tenancy = {},
  onlooker: Onlooker = {},
): Promise<Minted> {
  const minted: Minted = { marked: [], unmarked: [] };
  for (const token of await issuerOf(cluster).list(
    await reader.connect(cluster),
    ANY_MARKER,
    tenancy,
    onlooker,
  )) {
    const marked = readMarker(token);
    if (marked) minted.marked.push({ ...marked, cluster });
    else minted.unmarked.push(token);
  }
  for (const { accessor, marker: name, createdAt, expiresAt } of minted.unmarked) {
    onlooker.others?.add(accessor);
    onlooker.onStranger?.({ name, createdAt, expires: expiresAt !== undefined });
  }
  return minted;
}

/** Of those, the ones under rotation. */
export const listMarked = async (...scope: Parameters<typeof listMinted>): Promise<ListedToken[]> =>
  (await listMinted(...scope)).marked;

export const revoke = async (run: Run, cluster: Cluster, token: IssuedToken): Promise<void> =>
  issuerOf(cluster).revoke(await run.connect(cluster), token);
