import * as z from 'zod';
import type { HttpClient } from '../../clients/http/client.ts';
import { listOf, timestamp } from '../../clients/http/reply.ts';
import { path, tolerate } from '../../clients/http/request.ts';
import { SECOND } from '../../core/clock.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { retry, type Timing } from '../../core/retry.ts';
import type { AclObject, AclStore, Collection, Holder } from '../acl-store.ts';
import { objectOf, type Struct } from '../go-struct.ts';
import * as fields from './acl-fields.ts';

export interface NomadAclStore extends AclStore {
  readonly namespaces: Collection;
  readonly nodePools: Collection;
  /** Takes `Default` from a method, and leaves the rest of it, secrets included, as it is. */
  readonly demote: (method: AclObject) => Promise<void>;
}

/** Matched by text: a proxy's bare 404 says nothing about the object. */
const GONE = /(ACL (policy|role|auth.method|binding rule)|namespace|node pool) not found/i;
/** How long a write may take to come back from the authoritative region. */
const REPLICATION = 3 * SECOND;

const token = z.object({
  AccessorID: z.string(),
  Policies: listOf(z.string()),
  Roles: listOf(z.object({ ID: z.string() })),
  ExpirationTime: timestamp.nullish(),
});

/** The calls that are alike for every kind. */
function calls(nomad: HttpClient, timing: Timing, one: string, many: string, struct: Struct) {
  const reply = objectOf(struct.read);
  const route = (id: string | undefined): string => (id === undefined ? one : one + path`/${id}`);
  return {
    reply,
    route,
    list: () => nomad.get(many, listOf(reply)),
    read: ({ id }: AclObject) => nomad.get(route(id), reply).catch(tolerate(GONE)),
    remove: ({ id }: AclObject) => nomad.send({ method: 'DELETE', path: route(id) }).catch(tolerate(GONE)),
    post: (id: string | undefined, body: object) =>
      nomad.send({ method: 'POST', path: route(id), body, repeatable: true, reply: reply.optional() }),
    /**
     * The object as this region numbers it, once it has arrived. If another write has overtaken ours, the reply to
     * ours stands for it, so that the other is never taken for our own.
     */
    readBack: (id: string, written?: AclObject): Promise<AclObject> => {
      const look = async (): Promise<AclObject> => {
        const found = await nomad.get(route(id), reply).catch(tolerate(GONE));
        if (found && (!written || found.hash === written.hash)) return found;
        throw new StewardError(
          'unreplicated',
          `${nomad.cluster}: ${route(id)} was written, and is not there`,
          {
            remedy: 'Check the replication from the authoritative region.',
          },
        );
      };
      return retry(timing, REPLICATION, look, (error) => hasCode(error, 'unreplicated')).catch(
        (error: unknown) => written ?? Promise.reject(error),
      );
    },
  };
}

type Calls = ReturnType<typeof calls>;

/** A write replaces the whole object, so what the manifest has no key for (quotas, drivers) is sent back as it is. */
function described(nomad: HttpClient, { list, remove, route, post, readBack }: Calls): Collection {
  return {
    list,
    remove,
    async write(Name, spec) {
      const rest = await nomad.get(route(Name), z.looseObject({})).catch(tolerate(GONE));
      await post(Name, { ...rest, Name, Description: '', Meta: {}, ...fields.described.write(spec) });
      return readBack(Name);
    },
  };
}

function upserted({ list, read, remove, post, readBack }: Calls, struct: Struct): Collection {
  return {
    list,
    read,
    remove,
    write: async (Name, spec) => readBack(Name, await post(Name, { Name, ...struct.write(spec) })),
  };
}

function roles(nomad: HttpClient, { list, remove, reply, post, readBack }: Calls): Collection {
  const write: Collection['write'] = async (Name, spec, current) => {
    const body = { ID: current?.id, Name, ...fields.role.write(spec) };
    const written = await post(current?.id, body).catch(tolerate(...(current ? [] : [/already exists/])));
    // Another run made it first, or this one did and lost the reply.
    if (!written) return write(Name, spec, await nomad.get(path`/v1/acl/role/name/${Name}`, reply));
    return readBack(written.id, written);
  };
  return { list, remove, write };
}

function bindingRules(nomad: HttpClient, { list, read, remove, reply, route }: Calls): Collection {
  return {
    list,
    read,
    remove,
    write(_name, spec, current) {
      const body = { ID: current?.id, ...fields.bindingRule.write(spec) };
      // A repeat may make a twin, which the caller looks for anyway.
      return nomad.send({ method: 'POST', path: route(current?.id), body, repeatable: true, reply });
    },
  };
}

/** To a client token Nomad lists only that token's own policies and roles, but it refuses to list binding rules. */
export function nomadAclStore(nomad: HttpClient, timing: Timing): NomadAclStore {
  const at = (one: string, many: string, struct: Struct): Calls =>
    calls(nomad, timing, `/v1/${one}`, `/v1/${many}`, struct);
  const methods = at('acl/auth-method', 'acl/auth-methods', fields.authMethod);
  return {
    namespaces: described(nomad, at('namespace', 'namespaces', fields.described)),
    nodePools: described(nomad, at('node/pool', 'node/pools', fields.described)),
    policies: upserted(at('acl/policy', 'acl/policies', fields.policy), fields.policy),
    roles: roles(nomad, at('acl/role', 'acl/roles', fields.role)),
    authMethods: upserted(methods, fields.authMethod),
    bindingRules: bindingRules(nomad, at('acl/binding-rule', 'acl/binding-rules', fields.bindingRule)),

    async demote({ name }) {
      await methods.post(name, { Name: name, Default: false });
    },

    async holders() {
      const tokens = await nomad.get('/v1/acl/tokens', listOf(token));
      return tokens
        .filter(({ ExpirationTime }) => (ExpirationTime ?? Infinity) > timing.clock.now())
        .map((live): Holder => ({
          accessor: live.AccessorID,
          policies: live.Policies,
          roleIds: live.Roles.map(({ ID }) => ID),
        }));
    },
  };
}
