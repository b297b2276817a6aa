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
export async function listNomadTokens(nomad: HttpClient, now: number): Promise<LiveToken[]> {
  const tokens = await nomad.get('/v1/acl/tokens', listOf(token));
  return tokens
    .filter(({ ExpirationTime }) => (ExpirationTime ?? Infinity) > now)
    .map(({ AccessorID, Policies, Roles }) => ({
      accessor: AccessorID,
      policies: Policies,
      roles: Roles.map(({ ID }) => ID),
    }));
}
