// The short tokens that `issue-token` has minted, as a cluster lists them.

import type { StewardEvent } from '../../events/outgoing.ts';
import type { IssuedToken } from '../clients/issuer.ts';
import { digest } from '../core/digest.ts';
import { readIssuedMarker, type IssuedMarker } from '../logins/issued-marker.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Run } from '../run/run.ts';
import { revoke } from './issuers.ts';

export type EndReason = Extract<StewardEvent, { type: 'Issued Token Revoked' }>['detail']['reason'];

export interface ShortToken extends IssuedToken, IssuedMarker {
  readonly expiresAt: number;
}

const TAG_PART = 6;

/** How the tags of one account and region start. Another's deployment may have the same name, and the same cluster. */
export const deploymentTag = (accountRegion: string): string => digest(accountRegion, TAG_PART);

/** Regions and datacenters list each other's global tokens, so it names the cluster too. */
export const issuedTag = (accountRegion: string, { name }: Pick<Cluster, 'name'>): string =>
  deploymentTag(accountRegion) + digest(name, TAG_PART);

/** A token that never expires is someone's own work, whatever its name says. */
export function asIssued(token: IssuedToken): ShortToken | undefined {
  const { expiresAt } = token;
  const marker = readIssuedMarker(token.marker);
  return marker && expiresAt !== undefined ? { ...token, ...marker, expiresAt } : undefined;
}

export async function revokeIssued(
  run: Run,
  cluster: Cluster,
  token: ShortToken,
  reason: EndReason,
): Promise<void> {
  await revoke(run, cluster, token);
  const { access, identity, accessor: accessorId } = token;
  run.publish({
    type: 'Issued Token Revoked',
    detail: { cluster: cluster.name, access, identity, accessorId, reason },
  });
}
