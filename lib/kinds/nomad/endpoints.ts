import * as z from 'zod';
import { listOf } from '../../clients/http/reply.ts';
import { path, tolerate } from '../../clients/http/request.ts';
import { SECOND } from '../../core/clock.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { retry } from '../../core/retry.ts';
import { objectOf, type ClusterObject, type Collection, type KindContext } from '../collection.ts';
import { overlay } from '../partial.ts';
import type { Struct, TableStruct } from '../wire.ts';

/** Matched by text: a proxy's bare 404 says nothing about the object. */
const GONE = /(ACL (policy|role|auth.method|binding rule)|namespace|node pool) not found/i;
/** How long a write may take to come back from the authoritative region. */
const REPLICATION_TIMEOUT = 3 * SECOND;

/** The calls that are alike for Nomad's kinds. */
export interface Endpoints<Spec> extends Required<Collection<Spec>> {
  readonly reply: z.ZodType<ClusterObject<Spec>>;
  readonly route: (id: string | undefined) => string;
  readonly post: (id: string | undefined, body: object) => Promise<ClusterObject<Spec> | undefined>;
  /**
   * Waits for a write to replicate, and returns the object with this region's indexes. If someone else has changed
   * it since, `written` is returned instead, so that their write is never recorded as ours.
   */
  readonly readBack: (id: string, written?: ClusterObject<Spec>) => Promise<ClusterObject<Spec>>;
}

/** `one` and `many` are paths such as `/v1/acl/policy` and `/v1/acl/policies`. */
export function endpoints<Spec>(
  { client, timing }: KindContext,
  one: string,
  many: string,
  fields: Struct<Spec>,
): Endpoints<Spec> {
  const reply = objectOf(fields.read);
  const route = (id: string | undefined): string => (id === undefined ? one : one + path`/${id}`);
  const read = (id: string): Promise<ClusterObject<Spec> | undefined> =>
    client.get(route(id), reply).catch(tolerate(GONE));
  const post: Endpoints<Spec>['post'] = (id, body) =>
    client.send({ method: 'POST', path: route(id), body, repeatable: true, reply: reply.optional() });

  function readBack(id: string, written?: ClusterObject<Spec>): Promise<ClusterObject<Spec>> {
    async function look(): Promise<ClusterObject<Spec>> {
      const found = await read(id);
      if (found && (!written || found.hash === written.hash)) return found;
      throw new StewardError(
        'unreplicated',
        `${client.cluster}: ${route(id)} was written, and is not there`,
        {
          remedy: 'Check the replication from the authoritative region.',
        },
      );
    }
    return retry(timing, REPLICATION_TIMEOUT, look, (error) => hasCode(error, 'unreplicated')).catch(
      (error: unknown) => written ?? Promise.reject(error),
    );
  }

  return {
    reply,
    route,
    post,
    readBack,
    list: () => client.get(many, listOf(reply)),
    read: ({ id }) => read(id),
    write: async (Name, spec) => readBack(Name, await post(Name, { Name, ...fields.write(spec) })),
    remove: ({ id }) => client.send({ method: 'DELETE', path: route(id) }).catch(tolerate(GONE)),
  };
}

/** A write replaces the whole object, so what is not declared is sent back as it is. */
export function keepingOtherFields<Spec>(
  context: KindContext,
  one: string,
  many: string,
  fields: TableStruct<Spec>,
): Collection<Spec> {
  const { list, remove, route, post, readBack } = endpoints(context, one, many, fields);
  return {
    list,
    remove,
    async write(Name, spec) {
      const stored = await context.client.get(route(Name), z.looseObject({})).catch(tolerate(GONE));
      await post(Name, { ...overlay(fields.table, stored, spec), Name });
      return readBack(Name);
    },
  };
}
