import { NO_TOKEN_REPLICATION } from '../../clients/consul/datacenters.ts';
import { deleteAclObject } from '../../clients/consul/delete.ts';
import { listOf } from '../../clients/http/reply.ts';
import { answered, path, tolerate } from '../../clients/http/request.ts';
import { StewardError } from '../../core/errors.ts';
import { objectOf, type ClusterObject, type Collection, type KindContext } from '../collection.ts';
import type { Struct } from '../wire.ts';

interface Described {
  readonly description?: string | undefined;
}

/**
 * Consul has no variables, so the end of a description says who owns an object: `[steward/1 prod/mesh]`.
 * Before that stand the fields that came from secrets, if any did: `[secret: rules]`.
 */
const MARK = / ?(?:\[secret: ([\w.,]+)\] )?\[steward\/1 (\S+)\]$/;

export const marked = (description: string | undefined, owner: string, masked?: readonly string[]): string =>
  [description, masked && `[secret: ${masked.join()}]`, `[steward/1 ${owner}]`].filter(Boolean).join(' ');

export function unmarked<Spec extends Described>(object: ClusterObject<Spec>): ClusterObject<Spec> {
  const { description = '' } = object.spec;
  const spec = { ...object.spec, description: description.replace(MARK, '') || undefined };
  const [, masked, owner] = MARK.exec(description) ?? [];
  return { ...object, spec, owner, masked: masked?.split(',') };
}

/** The calls that are alike for Consul's kinds, under `/v1/acl/`. Whatever they write is marked as `owner`'s. */
export function endpoints<Spec extends Described>(
  { client: consul, owner }: KindContext,
  kind: string,
  plural: string,
  fields: Struct<Spec>,
): Collection<Spec> {
  const reply = objectOf(fields.read).transform(unmarked);
  const route = (id: string | undefined): string => `/v1/acl/${kind}${id ? path`/${id}` : ''}`;

  const write: Collection<Spec>['write'] = async (name, spec, current, masked) => {
    const body = {
      // Consul refuses to change only the case of a name.
      ...(kind !== 'binding-rule' && { Name: current?.name ?? name }),
      ...fields.write(spec),
      Description: marked(spec.description, owner, masked),
    };
    try {
      return await consul.send({ method: 'PUT', path: route(current?.id), body, repeatable: true, reply });
    } catch (error) {
      if (current || !answered(error, /already exists/)) throw error;
      // Another run made it first, or this one did and lost the reply.
      const made = await consul.get(route('name') + path`/${name}`, reply);
      if (made.owner === owner) return write(name, spec, made, masked);
      throw new StewardError('conflict', 'Someone else made it meanwhile', { remedy: 'Plan again.' });
    }
  };

  return {
    list: async () =>
      (await consul.get(`/v1/acl/${plural}`, listOf(reply)).catch(tolerate(NO_TOKEN_REPLICATION))) ?? [],
    // "Not found" is also what Consul tells a dead credential, so no failed read counts as absent.
    read: ({ id }) => consul.get(route(id), reply),
    write,
    remove: ({ id }) => deleteAclObject(consul, route(id)),
  };
}
