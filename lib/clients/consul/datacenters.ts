import * as z from 'zod';
import type { HttpReader } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import { tolerate } from '../http/request.ts';
import { NO_TOKEN_REPLICATION } from './dialect.ts';

/** All of the federation, this one included. */
export const listDatacenters = (consul: HttpReader): Promise<string[]> =>
  consul.get('/v1/catalog/datacenters', listOf(z.string()));

const replication = z.object({ SourceDatacenter: z.string() });

/** The primary datacenter, if this is another. It takes no right. */
export const primaryElsewhere = async (consul: HttpReader): Promise<string | undefined> =>
  (await consul.get('/v1/acl/replication', replication)).SourceDatacenter || undefined;

const rule = z
  .object({ ID: z.string(), AuthMethod: z.string(), BindType: z.string(), BindName: z.string() })
  .transform((wire) => ({
    id: wire.ID,
    spec: { authMethod: wire.AuthMethod, bindType: wire.BindType, bindName: wire.BindName },
  }));

/** Each datacenter has its own, which bind the roles and policies that all of them share. */
export async function listBindingRules(consul: HttpReader, dc: string): Promise<z.output<typeof rule>[]> {
  const rules = consul.get('/v1/acl/binding-rules', listOf(rule), { dc });
  return (await rules.catch(tolerate(NO_TOKEN_REPLICATION.answer))) ?? [];
}
