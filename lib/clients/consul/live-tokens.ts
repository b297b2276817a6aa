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

export const listConsulTokens = (consul: HttpClient): Promise<LiveToken[]> =>
  consul.get('/v1/acl/tokens', listOf(token));
