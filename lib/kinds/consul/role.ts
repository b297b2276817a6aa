import * as z from 'zod';
import {
  describeGrants,
  grantsFromWire,
  grantsToWire,
  wireGrants,
  type ConsulGrants,
} from '../../clients/consul/grants.ts';
import { defineKind } from '../kind.ts';
import type { Struct } from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { consulGrants } from './grants.ts';
import { description, distinctInAnyCase, name } from './keys.ts';
import { policies } from './policy.ts';

const role = z.strictObject({ description, ...consulGrants });

const fields: Struct<ConsulGrants & { readonly description?: string | undefined }> = {
  read: wireGrants
    .extend({ Description: z.string().optional() })
    .transform((reply) => ({ description: reply.Description, ...grantsFromWire(reply) })),
  write: grantsToWire,
};

export const roles = defineKind(z.record(name, role).superRefine(distinctInAnyCase).default({}), {
  name: 'role',
  fields,
  // The list has each role in full.
  collection: (context) => ({ ...endpoints(context, 'role', 'roles', fields), read: undefined }),
  links: [{ to: policies, names: (spec) => spec.policies }],
  isBuiltIn: () => false,
  pruning: { heldBy: (token) => token.roles },
  comparable: (spec) => ({ description: spec.description, grants: describeGrants(spec) }),
});
