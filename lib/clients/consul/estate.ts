import pMap from 'p-map';
import * as z from 'zod';
import { byName, heldBy, type Estate, type Grants } from '../../access/estate.ts';
import type { Server } from '../../access/policies/rule.ts';
import type { HttpReader } from '../http/client.ts';
import { MAX_CONNECTIONS } from '../http/connection.ts';
import { listOf } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';
import { ANONYMOUS_ACCESSOR } from './anonymous.ts';
import { listDatacenters } from './datacenters.ts';
import { NO_TOKEN_REPLICATION } from './dialect.ts';
import { grantsFromWire, wireGrants } from './grants.ts';

export interface ConsulEstate extends Estate {
  /** What a token or role has, from a reply that holds one. */
  grantsOf(this: void, wire: unknown): Grants;
}

const link = z.object({ ID: z.string(), Name: z.string() });
type Link = z.output<typeof link>;

const holder = wireGrants.extend({
  Policies: listOf(link),
  Roles: listOf(link),
  Legacy: z.boolean().optional(),
});

const policy = link
  .extend({ Rules: z.string().default(''), Datacenters: listOf(z.string()) })
  .transform((wire) => ({ name: wire.Name, rules: wire.Rules, datacenters: wire.Datacenters }));

const rule = z
  .object({
    ID: z.string(),
    AuthMethod: z.string(),
    Selector: z.string().optional(),
    BindType: z.string(),
    BindName: z.string(),
    BindVars: z.object({ Name: z.string().optional(), name: z.string().optional() }).nullish(),
  })
  .transform(({ BindVars, ...wire }) => ({
    id: wire.ID,
    authMethod: wire.AuthMethod,
    selector: wire.Selector,
    bindType: wire.BindType,
    bindName: wire.BindName,
    bindVars: BindVars ? { name: BindVars.Name ?? BindVars.name } : undefined,
  }));

const resolver = z.object({ ACLDefaultPolicy: z.string().optional() });
const agent = z
  .object({
    Config: z.object({ Datacenter: z.string() }),
    DebugConfig: resolver.extend({ ACLResolverSettings: resolver.optional() }).optional(),
  })
  .transform(({ Config, DebugConfig }): Server => {
    const { ACLDefaultPolicy } = DebugConfig?.ACLResolverSettings ?? DebugConfig ?? {};
    return {
      datacenter: Config.Datacenter,
      allowsByDefault: ACLDefaultPolicy ? ACLDefaultPolicy === 'allow' : undefined,
    };
  });

/** An agent's settings take `agent:read`. The list of datacenters takes nothing, and starts with the nearest. */
async function readServer(consul: HttpReader): Promise<Server> {
  const settings = await consul.get('/v1/agent/self', agent).catch(tolerate(403));
  return settings ?? { datacenter: (await listDatacenters(consul))[0] };
}

/** Whether a call that no intention covers is allowed. Nothing, if the credential may not read an agent's settings. */
export async function allowsCallsByDefault(consul: HttpReader): Promise<boolean | undefined> {
  const intentionPolicy = z.object({
    DebugConfig: z.object({ DefaultIntentionPolicy: z.string().optional() }).optional(),
  });
  const settings = await consul.get('/v1/agent/self', z.unknown()).catch(tolerate(403));
  if (!settings) return undefined;
  // Unless it is set, intentions follow the default of the ACLs.
  const own = intentionPolicy.safeParse(settings).data?.DebugConfig?.DefaultIntentionPolicy;
  return own ? own === 'allow' : agent.safeParse(settings).data?.allowsByDefault;
}

/** Of the namespace and partition that the client is for. With `only`, reads just the policies that bear on it. */
export async function readConsulEstate(consul: HttpReader, only?: Grants): Promise<ConsulEstate> {
  const [listed, roles, bindings, anonymous, server] = await Promise.all([
    consul.get('/v1/acl/policies', listOf(link)),
    consul.get('/v1/acl/roles', listOf(link.loose())),
    consul.get('/v1/acl/binding-rules', listOf(rule)).catch(tolerate(NO_TOKEN_REPLICATION.answer)),
    // Only the default namespace has it.
    consul.get(`/v1/acl/token/${ANONYMOUS_ACCESSOR}`, z.unknown()).catch(tolerate(/ACL not found/)),
    readServer(consul),
  ]);
  const linking = roles.map((wire) => ({ name: wire.Name, policies: wireGrants.parse(wire).Policies }));
  const isWanted = heldBy('consul', only, linking);
  const policies = await pMap(
    listed.filter(({ Name }) => isWanted(Name)),
    // If it is gone, so are the links to it. If the credential is, its rules are unknown.
    async ({ ID, Name }) =>
      (await consul.get(path`/v1/acl/policy/${ID}`, policy).catch(tolerate(/ACL not found/))) ?? {
        name: Name,
      },
    { concurrency: MAX_CONNECTIONS },
  );

  // Another namespace may have a policy of the same name.
  const ids = new Set([...listed, ...roles].map(({ ID }) => ID));
  const here = (links: readonly Link[]): string[] =>
    links.flatMap(({ ID, Name }) => (ids.has(ID) ? Name : []));
  const elsewhere = (kind: string, links: readonly Link[]): string[] =>
    links.flatMap(({ ID, Name }) => (ids.has(ID) ? [] : `${kind} ${Name} of another namespace`));

  function grantsOf(wire: unknown): Grants {
    const { Policies, Roles, Legacy, ...others } = holder.parse(wire);
    return {
      ...grantsFromWire({ ...others, Policies: here(Policies) }),
      roles: here(Roles),
      unknown: [
        ...elsewhere('policy', Policies),
        ...elsewhere('role', Roles),
        ...(Legacy ? ['its legacy rules'] : []),
      ],
    };
  }

  return {
    product: 'consul',
    server,
    policies: byName('consul', policies),
    roles: byName(
      'consul',
      roles.map((wire) => ({ name: wire.Name, ...grantsOf(wire) })),
    ),
    bindings: bindings ?? [],
    anonymous: grantsOf(anonymous ?? {}),
    grantsOf,
  };
}
