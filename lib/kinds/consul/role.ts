import * as z from 'zod';
import {
  describeGrants,
  grantsFromWire,
  grantsToWire,
  wireGrants,
  type ConsulGrants,
} from '../../clients/consul/grants.ts';
import { withoutEmpty } from '../../core/empty.ts';
import { defineKind } from '../kind.ts';
import { unknownField } from '../unknown-settings.ts';
import type { Struct } from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { consulGrants } from './grants.ts';
import { description, name } from './keys.ts';
import { policies } from './policy.ts';

const role = z.strictObject({ description, ...consulGrants });

type Role = ConsulGrants & { readonly description?: string | undefined };

const reply = wireGrants.extend({ Description: z.string().optional() }).loose();

function fromWire(wire: z.output<typeof reply>): Role {
  const others = Object.entries(wire).filter(([field]) => !(field in reply.shape));
  const unknown = Object.fromEntries(others.map(([field, value]) => [field, unknownField(field, value)]));
  return { description: wire.Description, ...grantsFromWire(wire), ...withoutEmpty(unknown) };
}

function comparable(spec: Role): object {
  const others = Object.entries(spec).filter(([key]) => !(key in consulGrants));
  return { ...Object.fromEntries(others), grants: describeGrants(spec) };
}

const fields: Struct<Role> = { read: reply.transform(fromWire), write: grantsToWire };

export const roles = defineKind(
  z
    .record(name, role)
    .default({})
    .describe('ACL roles, each by a name of up to 256 letters, digits, `-` and `_`.'),
  {
    name: 'role',
    category: 'access',
    ownerIn: 'object',
    namesHaveCase: false,
    mayBeLacking: false,
    // The list has each role in full.
    collection: { ...endpoints('/v1/acl/role', '/v1/acl/roles', fields), read: undefined },
    links: [{ to: policies, names: (spec) => spec.policies }],
    heldBy: (token) => token.roles,
    comparable,
  },
);
