import type { HttpReader } from '../http/client.ts';
import { timestamp } from '../http/reply.ts';
import type { LiveToken } from '../live-token.ts';
import { retirementOf, tokenWithGrants } from './token-directory.ts';

const token = tokenWithGrants.extend({ CreateTime: timestamp, ExpirationTime: timestamp.nullish() });

/** Nomad lists an expired token until it collects it. A retired one counts with the grants that it may be given back. */
export function listNomadTokens<Kept>(
  nomad: HttpReader,
  now: number,
  keep: (token: LiveToken) => Kept | undefined,
  region?: string,
): Promise<Kept[]> {
  return nomad.list(
    '/v1/acl/tokens',
    token,
    (wire) => {
      if ((wire.ExpirationTime ?? Infinity) <= now) return undefined;
      const { Policies, Roles } = retirementOf(wire)?.had ?? wire;
      return keep({
        accessor: wire.AccessorID,
        name: wire.Name,
        policies: Policies,
        roles: Roles.map(({ ID }) => ID),
        createdAt: wire.CreateTime,
        expiresAt: wire.ExpirationTime ?? undefined,
      });
    },
    { region },
  );
}
