import * as z from 'zod';
import type { HttpClient } from '../http/client.ts';
import { listOf, timestamp } from '../http/reply.ts';
import type { LiveToken } from '../live-token.ts';

const token = z.object({
  AccessorID: z.string(),
  Policies: listOf(z.string()),
  Roles: listOf(z.object({ ID: z.string() })),
  ExpirationTime: timestamp.nullish(),
});

/** Nomad lists an expired token until it collects it. */
export function listNomadTokens<Kept>(
  nomad: HttpClient,
  now: number,
  keep: (token: LiveToken) => Kept | undefined,
  region?: string,
): Promise<Kept[]> {
  return nomad.list(
    '/v1/acl/tokens',
    token,
    ({ AccessorID, Policies, Roles, ExpirationTime }) =>
      (ExpirationTime ?? Infinity) > now
        ? keep({ accessor: AccessorID, policies: Policies, roles: Roles.map(({ ID }) => ID) })
        : undefined,
    { region },
  );
}
