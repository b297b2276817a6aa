import * as z from 'zod';
import type { HttpClient, HttpReader } from '../../clients/http/client.ts';
import { listOf } from '../../clients/http/reply.ts';
import { path, tolerate } from '../../clients/http/request.ts';
import { SECOND } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import { poll } from '../../core/retry.ts';
import { objectOf, type ClusterObject, type Collection, type Writer } from '../collection.ts';
import { overlay } from '../partial.ts';
import type { Struct, TableStruct } from '../wire.ts';
import { rehashed } from './rehash.ts';

/** Matched by text: a proxy's bare 404 says nothing about the object. */
const GONE =
  /(ACL (policy|role|auth.method|binding rule)|namespace|node pool|quota|sentinel policy) not found/i;
/** How long a write may take to come back from the authoritative region. */
const REPLICATION_TIMEOUT = 3 * SECOND;

/** For the kinds that only Nomad Enterprise has, and only with the right licence. */
export const ENTERPRISE = {
  answer: /Nomad Enterprise only endpoint|is unlicensed/,
  remedy: 'It needs Nomad Enterprise.',
};

type Found<Spec> = ClusterObject<Spec> | undefined;

/** The calls that are alike for Nomad's kinds. */
interface Endpoints<Spec> extends Required<Omit<Collection<Spec>, 'find' | 'unmark'>> {
  readonly reply: z.ZodType<ClusterObject<Spec>>;
  readonly route: (id: string | undefined) => string;
  readonly post: (client: HttpClient, id: string | undefined, body: object) => Promise<Found<Spec>>;
  /**
   * Waits for a write to replicate, and returns the object with this region's indexes. If someone else has changed
   * it since, `written` is returned instead, so that their write is never recorded as ours.
   * A write with no reply has replicated once the object's revision is no longer `replaced`.
   */
  readonly readBack: (
    writer: Writer,
    id: string,
    written?: Found<Spec>,
    replaced?: number,
  ) => Promise<ClusterObject<Spec>>;
}

/** `one` and `many` are paths such as `/v1/acl/policy` and `/v1/acl/policies`. */
export function endpoints<Spec>(one: string, many: string, fields: Struct<Spec>): Endpoints<Spec> {
  const reply = objectOf(fields.read);
  const route = (id: string | undefined): string => (id === undefined ? one : one + path`/${id}`);
  const read = (client: HttpReader, id: string): Promise<Found<Spec>> =>
    client.get(route(id), reply).catch(tolerate(GONE));
  const post: Endpoints<Spec>['post'] = (client, id, body) =>
    client.send({ method: 'POST', path: route(id), body, repeatable: true, reply: reply.optional() });

  const readBack: Endpoints<Spec>['readBack'] = async ({ client, timing }, id, written, replaced) => {
    let stored: Found<Spec>;
    const found = await poll(timing, REPLICATION_TIMEOUT, async () => {
      stored = await read(client, id);
      return (written ? stored?.hash === written.hash : stored?.revision !== replaced) && stored;
    }).catch((error: unknown) => written ?? Promise.reject(error));
    const object = found ?? written ?? stored;
    if (object) return object;
    throw new StewardError('unreplicated', `${client.cluster}: ${route(id)} was written, and is not there`, {
      remedy: 'Check the replication from the authoritative region.',
    });
  };

  return {
    reply,
    route,
    post,
    readBack,
    list: (client) => client.get(many, listOf(reply)),
    read: (client, { id }) => read(client, id),
    write: async (writer, { name, spec, current }) =>
      readBack(
        writer,
        name,
        await post(writer.client, name, { Name: name, ...fields.write(spec) }),
        current?.revision,
      ),
    remove: ({ client }, { id }) => client.send({ method: 'DELETE', path: route(id) }).catch(tolerate(GONE)),
  };
}

/** A write replaces the whole object, so what is not declared is sent back as it is. */
export function keepingOtherFields<Spec>(
  one: string,
  many: string,
  fields: TableStruct<Spec>,
): Collection<Spec> {
  const { list, remove, route, post, readBack } = endpoints(one, many, fields);
  return {
    list,
    remove,
    async write(writer, { name, spec, current }) {
      const stored = await writer.client.get(route(name), z.looseObject({})).catch(tolerate(GONE));
      await post(
        writer.client,
        name,
        rehashed(stored, { ...overlay(fields.table, stored, spec), Name: name }),
      );
      return readBack(writer, name, undefined, current?.revision);
    },
  };
}
