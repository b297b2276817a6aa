import * as z from 'zod';
import type { HttpClient } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import type { LiveToken } from '../live-token.ts';
import { links } from './grants.ts';

const token = z
  .object({
    AccessorID: z.string(),
    Policies: links,
    Roles: listOf(z.object({ ID: z.string() })),
    AuthMethod: z.string().optional(),
  })
  .transform((wire): LiveToken => ({
    accessor: wire.AccessorID,
    policies: wire.Policies,
    roles: wire.Roles.map(({ ID }) => ID),
    authMethod: wire.AuthMethod,
  }));

export const listConsulTokens = <Kept>(
  consul: HttpClient,
  keep: (token: LiveToken) => Kept | undefined,
): Promise<Kept[]> => consul.list('/v1/acl/tokens', token, keep);
