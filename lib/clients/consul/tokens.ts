import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { Sensitive } from '../../core/sensitive.ts';
import { formatDuration } from '../../values/durations.ts';
import { bootstrapAcls } from '../bootstrap.ts';
import type { HttpReader } from '../http/client.ts';
import { timestamp } from '../http/reply.ts';
import { path, tolerate, type Query } from '../http/request.ts';
import type { IssuedToken, Issuer, Stranger, Tenancy } from '../issuer.ts';
import { ANONYMOUS_ACCESSOR } from './anonymous.ts';
import { deleteAclObject } from './delete.ts';
import {
  describeGrants,
  grantsFromWire,
  grantsToWire,
  links,
  unlessEmpty,
  wireGrants,
  type ConsulGrants,
} from './grants.ts';
import { listTokens, type ListedToken } from './token-list.ts';

export interface ConsulTokenSpec extends ConsulGrants, Tenancy {
  readonly description: string;
  readonly roles: readonly string[];
  readonly local: boolean;
  /** In milliseconds; 0 for a token that never expires. */
  readonly expirationTtl: number;
}

/** A clone copies its original's description, so the marker is sealed with the start of the token's own accessor. */
const seal = (accessor: string): string => ` ${accessor.slice(0, 8)}]`;

/** Splits a description at its marker. A person may have added a note after it. */
function parseDescription({ AccessorID, Description }: ListedToken): {
  description: string;
  marker: string;
} {
  const end = Description.lastIndexOf(seal(AccessorID));
  const start = end < 0 ? -1 : Description.lastIndexOf('[', end);
  if (start < 0) return { description: Description, marker: '' };
  return { description: Description.slice(0, start).trim(), marker: Description.slice(start + 1, end) };
}

function describe(grants: ConsulGrants, roles: readonly string[], local: boolean): string[] {
  const named = new Set(roles.map((name) => `role ${name.toLowerCase()}`));
  return [local ? 'local' : 'global', ...describeGrants(grants), ...[...named].toSorted()];
}

/** What `IssuedToken.grants` holds for a token that is as declared. */
export const consulGrantsOf = (spec: ConsulTokenSpec): string[] => describe(spec, spec.roles, spec.local);

export const issuedToken = wireGrants
  .extend({
    AccessorID: z.string(),
    Description: z.string().default(''),
    Roles: links,
    Local: z.boolean().default(false),
    CreateTime: timestamp,
    ExpirationTime: timestamp.nullish(),
    Namespace: z.string().optional(),
    Partition: z.string().optional(),
  })
  .transform((wire): IssuedToken => ({
    accessor: wire.AccessorID,
    ...parseDescription(wire),
    grants: describe(grantsFromWire(wire), wire.Roles, wire.Local),
    createdAt: wire.CreateTime,
    expiresAt: wire.ExpirationTime ?? undefined,
    tenancy: { namespace: wire.Namespace, partition: wire.Partition },
  }));

const stranger = z
  .object({ Description: z.string(), CreateTime: timestamp, ExpirationTime: z.string().nullish() })
  .transform((wire): Stranger => ({
    name: wire.Description,
    createdAt: wire.CreateTime,
    expires: Boolean(wire.ExpirationTime),
  }));

export const within = ({ namespace, partition }: Tenancy): Query => ({ ns: namespace, partition });

/** An update must repeat all that it does not change. */
const readWhole = (consul: HttpReader, { accessor, tenancy }: IssuedToken) =>
  consul
    .get(
      path`/v1/acl/token/${accessor}`,
      z.looseObject({ Description: z.string(), SecretID: z.string() }),
      within(tenancy),
    )
    .catch(tolerate(404, /ACL not found|token does not exist/));

export const consulIssuer: Issuer<ConsulTokenSpec> = {
  // Consul itself refuses to mint a token that names something missing.
  check: () => Promise.resolve(),

  names: (consul, kind, tenancy) => consul.get(`/v1/acl/${kind}`, links, within(tenancy)),

  async secretOf(consul, token) {
    const wire = await readWhole(consul, token);
    return wire && new Sensitive(wire.SecretID);
  },

  async rename(consul, token, edit) {
    const wire = await readWhole(consul, token);
    if (!wire) return;
    await consul.send({
      method: 'PUT',
      path: path`/v1/acl/token/${token.accessor}`,
      query: within(token.tenancy),
      body: { ...wire, Description: edit(wire.Description), SecretID: undefined },
      repeatable: true,
    });
  },

  async mint(consul, spec, marker) {
    // With both ids fixed, a repeat of the call cannot make a second token.
    const [accessor, secret] = [randomUUID(), new Sensitive(randomUUID())];
    const body = {
      AccessorID: accessor,
      SecretID: secret,
      Description: `${spec.description} [${marker}${seal(accessor)}`.trim(),
      ...grantsToWire(spec),
      Roles: unlessEmpty(spec.roles.map((Name) => ({ Name }))),
      Local: spec.local,
      ExpirationTTL: spec.expirationTtl ? formatDuration(spec.expirationTtl) : undefined,
      Namespace: spec.namespace,
      Partition: spec.partition,
    };
    const minted = await consul
      .send({ method: 'PUT', path: '/v1/acl/token', body, repeatable: true, reply: issuedToken })
      .catch(tolerate(/(Accessor|Secret)ID is already in use/));
    return {
      token: minted ?? (await consul.get(path`/v1/acl/token/${accessor}`, issuedToken, within(spec))),
      secret,
    };
  },

  self: (consul) =>
    consul.get('/v1/acl/token/self', issuedToken).catch(tolerate(/ACL not found|token does not exist/)),

  list(consul, prefix, tenancy, { others, onStranger }) {
    // Consul cannot filter this list, so only Steward's own tokens are parsed in full.
    function ours(wire: ListedToken): IssuedToken | undefined {
      if (parseDescription(wire).marker.startsWith(prefix)) return issuedToken.parse(wire);
      if (wire.AccessorID === ANONYMOUS_ACCESSOR) return undefined;
      others?.add(wire.AccessorID);
      if (!wire.AuthMethod) onStranger?.(stranger.parse(wire));
      return undefined;
    }
    return listTokens(consul, ours, within(tenancy));
  },

  revoke: (consul, { accessor, tenancy }) =>
    deleteAclObject(consul, path`/v1/acl/token/${accessor}`, within(tenancy)),

  bootstrap: bootstrapAcls,
};
