import { deleteAclObject } from '../../clients/consul/delete.ts';
import { listOf } from '../../clients/http/reply.ts';
import { answered, path } from '../../clients/http/request.ts';
import { StewardError } from '../../core/errors.ts';
import { objectOf, type Claim, type ClusterObject, type Collection } from '../collection.ts';
import type { Struct } from '../wire.ts';

interface Described {
  readonly description?: string | undefined;
}

/**
 * The end of a description says who owns an object: `[steward/1 prod/mesh]`.
 * Before that stand the fields that came from secrets, if any did: `[secret: rules]`.
 */
const MARK = / ?(?:\[secret: ([\w.,]+)\] )?\[steward\/1 (\S+)\]$/;

export const marked = (description: string | undefined, { owner, masked }: Claim): string =>
  [description, masked && `[secret: ${masked.join()}]`, `[steward/1 ${owner}]`].filter(Boolean).join(' ');

export function unmarked<Spec extends Described>(object: ClusterObject<Spec>): ClusterObject<Spec> {
  const { description = '' } = object.spec;
  const spec = { ...object.spec, description: description.replace(MARK, '') || undefined };
  const [, masked, owner] = MARK.exec(description) ?? [];
  return { ...object, spec, owner, masked: masked?.split(',') };
}

/** The calls that are alike for Consul's kinds. `one` and `many` are paths such as `/v1/acl/role` and `/v1/acl/roles`. */
export function endpoints<Spec extends Described>(
  one: string,
  many: string,
  fields: Struct<Spec>,
  { sendsName = true } = {},
): Collection<Spec> {
  const reply = objectOf(fields.read).transform(unmarked);
  const route = (id: string | undefined): string => (id ? one + path`/${id}` : one);

  const write: Collection<Spec>['write'] = async (writer, { name, spec, current, claim }) => {
    const { client } = writer;
    const body = {
      // Consul refuses to change only the case of a name.
      Name: sendsName ? (current?.name ?? name) : undefined,
      ...fields.write(spec),
      Description: marked(spec.description, claim),
    };
    try {
      return await client.send({ method: 'PUT', path: route(current?.id), body, repeatable: true, reply });
    } catch (error) {
      if (current || !answered(error, /already exists/)) throw error;
      // Another run made it first, or this one did and lost the reply.
      const made = await client.get(one + path`/name/${name}`, reply);
      if (made.owner === claim.owner) return write(writer, { name, spec, current: made, claim });
      throw new StewardError('conflict', 'Someone else made it meanwhile', { remedy: 'Plan again.' });
    }
  };

  return {
    list: (client) => client.get(many, listOf(reply)),
    // "Not found" is also what Consul tells a dead credential, so no failed read counts as absent.
    read: (client, { id }) => client.get(route(id), reply),
    write,
    remove: ({ client }, { id }) => deleteAclObject(client, route(id)),
  };
}
