import * as z from 'zod';
import { links } from '../../clients/consul/grants.ts';
import type { HttpClient } from '../../clients/http/client.ts';
import { listOf } from '../../clients/http/reply.ts';
import { answered, path, tolerate } from '../../clients/http/request.ts';
import { StewardError } from '../../core/errors.ts';
import type { AclObject, AclStore, Collection, Holder } from '../acl-store.ts';
import { objectOf, type Struct } from '../go-struct.ts';
import * as fields from './acl-fields.ts';

/** Consul has no variables, so the end of a description says who owns an object: `[steward/1 prod/mesh]`. */
const MARK = / ?\[steward\/1 (\S+)\]$/;

const marked = (description: unknown, owner: string): string =>
  [description, `[steward/1 ${owner}]`].filter(Boolean).join(' ');

function unmarked(object: AclObject): AclObject {
  const { description } = object.spec;
  if (typeof description !== 'string') return object;
  const spec = { ...object.spec, description: description.replace(MARK, '') };
  return { ...object, spec, owner: MARK.exec(description)?.[1] };
}

const token = z
  .object({
    AccessorID: z.string(),
    Policies: links,
    Roles: listOf(z.object({ ID: z.string() })),
    AuthMethod: z.string().optional(),
  })
  .transform((wire): Holder => ({
    accessor: wire.AccessorID,
    policies: wire.Policies,
    roleIds: wire.Roles.map(({ ID }) => ID),
    authMethod: wire.AuthMethod,
  }));

/** Whatever it writes is marked as `owner`'s. */
export function consulAclStore(consul: HttpClient, owner: string): AclStore {
  function collection(kind: string, plural: string, struct: Struct): Required<Collection> {
    const reply = objectOf(struct.read).transform(unmarked);
    const route = (id: string | undefined): string => `/v1/acl/${kind}${id ? path`/${id}` : ''}`;

    const write: Collection['write'] = async (name, spec, current) => {
      const body = {
        // Consul refuses to change only the case of a name.
        ...(kind !== 'binding-rule' && { Name: current?.name ?? name }),
        ...struct.write(spec),
        Description: marked(spec.description, owner),
      };
      try {
        return await consul.send({ method: 'PUT', path: route(current?.id), body, repeatable: true, reply });
      } catch (error) {
        if (current || !answered(error, /already exists/)) throw error;
        // Another run made it first, or this one did and lost the reply.
        const made = await consul.get(route('name') + path`/${name}`, reply);
        if (made.owner === owner) return write(name, spec, made);
        throw new StewardError('conflict', 'Someone else made it meanwhile', { remedy: 'Plan again.' });
      }
    };

    return {
      list: () => consul.get(`/v1/acl/${plural}`, listOf(reply)),
      // "Not found" is also what Consul tells a dead credential, so no failed read counts as absent.
      read: ({ id }) => consul.get(route(id), reply),
      write,
      remove: ({ id }) =>
        consul.send({ method: 'DELETE', path: route(id) }).catch(tolerate(/Cannot find .* to delete/i)),
    };
  }

  return {
    policies: collection('policy', 'policies', fields.policy),
    roles: { ...collection('role', 'roles', fields.role), read: undefined },
    authMethods: collection('auth-method', 'auth-methods', fields.authMethod),
    bindingRules: { ...collection('binding-rule', 'binding-rules', fields.bindingRule), read: undefined },
    holders: () => consul.get('/v1/acl/tokens', listOf(token)),
  };
}
