import * as z from 'zod';
import type { HttpReader } from '../http/client.ts';
import { listOf, timestamp } from '../http/reply.ts';
import type { LiveToken } from '../live-token.ts';
import { retirementOf } from './token-directory.ts';
import { listTokens } from './token-list.ts';

/** By id, since each namespace may have a policy or role of the same name. */
const ids = listOf(z.object({ ID: z.string() }).transform(({ ID }) => ID));

const token = z
  .object({
    AccessorID: z.string(),
    Description: z.string().default(''),
    Policies: ids,
    Roles: ids,
    AuthMethod: z.string().optional(),
    CreateTime: timestamp,
    ExpirationTime: timestamp.nullish(),
  })
  .transform((wire): LiveToken => ({
    accessor: wire.AccessorID,
    name: wire.Description,
    policies: wire.Policies,
    roles: wire.Roles,
    authMethod: wire.AuthMethod,
    createdAt: wire.CreateTime,
    expiresAt: wire.ExpirationTime ?? undefined,
  }));

/** A retired token counts with the grants that it may be given back. */
export const listConsulTokens = <Kept>(
  consul: HttpReader,
  keep: (token: LiveToken) => Kept | undefined,
  dc?: string,
): Promise<Kept[]> =>
  listTokens(consul, (wire) => keep(token.parse({ ...wire, ...retirementOf(wire)?.had })), { dc });
