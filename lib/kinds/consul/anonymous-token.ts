import * as z from 'zod';
import { ANONYMOUS_ACCESSOR } from '../../clients/consul/anonymous.ts';
import {
  describeGrants,
  grantsFromWire,
  grantsToWire,
  links,
  unlessEmpty,
  wireGrants,
  type ConsulGrants,
} from '../../clients/consul/grants.ts';
import { aka } from '../../values/hints.ts';
import { texts } from '../../values/text.ts';
import { objectOf, type Collection } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { marked, unmarked } from './endpoints.ts';
import { consulGrants } from './grants.ts';
import { policies } from './policy.ts';
import { roles } from './role.ts';

const ROUTE = `/v1/acl/token/${ANONYMOUS_ACCESSOR}`;
/** There is one, so it needs no name in the manifest. */
const NAME = 'anonymous';

const grants = z.strictObject({ ...consulGrants, roles: aka(texts, 'role') });

interface Anonymous extends ConsulGrants {
  readonly roles: readonly string[];
  readonly description?: string | undefined;
}

const stored = wireGrants
  .extend({ Roles: links, Description: z.string().optional() })
  .transform((wire): Anonymous => ({
    ...grantsFromWire(wire),
    roles: wire.Roles,
    description: wire.Description,
  }));

const reply = objectOf(stored).transform((object) => unmarked({ ...object, name: NAME }));

const collection: Collection<Anonymous> = {
  list: async (client, wanted) => (wanted.length > 0 ? [await client.get(ROUTE, reply)] : []),
  write({ client }, { spec, current, claim }) {
    const Description = marked(current?.spec.description, claim);
    const Roles = unlessEmpty(spec.roles.map((Name) => ({ Name })));
    const body = { AccessorID: ANONYMOUS_ACCESSOR, Description, ...grantsToWire(spec), Roles };
    return client.send({ method: 'PUT', path: ROUTE, body, repeatable: true, reply });
  },
  remove: () => Promise.reject(new Error('The anonymous token cannot be deleted.')),
};

const byName = grants.transform((declared): Record<string, typeof declared> => ({ [NAME]: declared }));

/** What a caller with no token may do. */
export const anonymousToken = defineKind(byName.default({}), {
  name: 'built-in token',
  category: 'permanent',
  ownerIn: 'object',
  namesHaveCase: false,
  mayBeLacking: false,
  collection,
  links: [
    { to: policies, names: (spec) => spec.policies },
    { to: roles, names: (spec) => spec.roles },
  ],
  isImported: false,
  comparable: (spec) => ({
    grants: [
      ...describeGrants(spec),
      ...new Set(spec.roles.map((role) => `role ${role.toLowerCase()}`).toSorted()),
    ],
  }),
  warnings: (spec) =>
    spec.policies.some((policy) => policy.toLowerCase() === 'global-management')
      ? ['has global-management, so anyone who can reach Consul may do anything.']
      : [],
});
