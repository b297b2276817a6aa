import * as z from 'zod';
import { deleteAclObject } from '../../clients/consul/delete.ts';
import { listOf } from '../../clients/http/reply.ts';
import { answered, path } from '../../clients/http/request.ts';
import { StewardError } from '../../core/errors.ts';
import { objectOf, type Claim, type ClusterObject, type Collection, type Writer } from '../collection.ts';
import type { Struct } from '../wire.ts';

interface Described {
  readonly description?: string | undefined;
}

/**
 * The end of a description says who owns an object: `[steward/1 prod/mesh]`. The rest of the claim stands before that,
 * as far as there is any: `[credential: 9c1e0b7a42d3] [adopted: 1767225600000] [secret: rules]`.
 */
const MARK =
  / ?(?:\[credential: ([\w,]+)\] )?(?:\[adopted: (\d+)\] )?(?:\[secret: ([\w.,]+)\] )?\[steward\/1 (\S+)\]$/;

export const marked = (
  description: string | undefined,
  { owner, credentials, adoptedAt, masked }: Claim,
): string =>
  [
    description,
    credentials && `[credential: ${credentials.join()}]`,
    adoptedAt && `[adopted: ${adoptedAt}]`,
    masked && `[secret: ${masked.join()}]`,
    `[steward/1 ${owner}]`,
  ]
    .filter(Boolean)
    .join(' ');

export function unmarked<Spec extends Described>(object: ClusterObject<Spec>): ClusterObject<Spec> {
  const { description = '' } = object.spec;
  const spec = { ...object.spec, description: description.replace(MARK, '') || undefined };
  const [, credentials, adopted, masked, owner] = MARK.exec(description) ?? [];
  const adoptedAt = adopted ? Number(adopted) : undefined;
  return {
    ...object,
    spec,
    owner,
    credentials: credentials?.split(','),
    adoptedAt,
    masked: masked?.split(','),
  };
}

/** Sends the object back as Consul has it now, so that settings which Steward does not know are kept. */
export async function unmarkAt({ client }: Writer, route: string, { owner }: ClusterObject): Promise<void> {
  const stored = await client.get(route, z.looseObject({ Description: z.string().default('') }));
  if (MARK.exec(stored.Description)?.at(-1) !== owner) return;
  const body = {
    ...stored,
    Hash: undefined,
    SecretID: undefined,
    Description: stored.Description.replace(MARK, ''),
  };
  await client.send({ method: 'PUT', path: route, body, repeatable: true });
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
      if (made.owner === claim.owner && made.credentials?.join() === claim.credentials?.join())
        return write(writer, { name, spec, current: made, claim });
      throw new StewardError('conflict', 'Someone else made it meanwhile', { remedy: 'Plan again.' });
    }
  };

  return {
    list: (client) => client.get(many, listOf(reply)),
    // "Not found" is also what Consul tells a dead credential, so no failed read counts as absent.
    read: (client, { id }) => client.get(route(id), reply),
    write,
    remove: ({ client }, { id }) => deleteAclObject(client, route(id)),
    unmark: (writer, object) => unmarkAt(writer, route(object.id), object),
  };
}
