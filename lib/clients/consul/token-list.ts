import * as z from 'zod';
import type { HttpReader } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import { tolerate, type Query } from '../http/request.ts';

const listedToken = z.looseObject({
  AccessorID: z.string(),
  Description: z.string().default(''),
  Namespace: z.string().optional(),
});
export type ListedToken = z.output<typeof listedToken>;

const partitions = listOf(z.object({ Name: z.string(), DeletedAt: z.string().nullish() })).transform((all) =>
  all.flatMap(({ Name, DeletedAt }) => (DeletedAt ? [] : Name)),
);

/**
 * What `keep` makes of each token. Consul Enterprise lists one namespace of one partition, so unless the query names
 * one, all that the credential may see are listed. The community edition refuses to be asked for that, and is told by
 * its tokens having no namespace.
 */
export async function listTokens<Kept>(
  consul: HttpReader,
  keep: (token: ListedToken) => Kept | undefined,
  query: Query,
): Promise<Kept[]> {
  let isEnterprise = false;
  function withAccessor(token: ListedToken): [string, Kept] | undefined {
    isEnterprise ||= token.Namespace !== undefined;
    const kept = keep(token);
    return kept === undefined ? undefined : [token.AccessorID, kept];
  }
  const list = (tenancy?: Query): Promise<[string, Kept][]> =>
    consul.list('/v1/acl/tokens', listedToken, withAccessor, { ...query, ...tenancy });

  const lists = [await list()];
  if (isEnterprise && !query.ns && !query.partition) {
    // Partitions came with 1.11, and their list takes `operator:read`.
    const names = await consul
      .get('/v1/partitions', partitions, query)
      .catch(tolerate(403, 404, /partition/i));
    for (const partition of names?.length ? names : [undefined])
      lists.push((await list({ ns: '*', partition }).catch(tolerate(/Permission denied/))) ?? []);
  }
  return [...new Map(lists.flat()).values()];
}
