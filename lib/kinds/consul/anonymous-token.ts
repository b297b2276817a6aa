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
import { tolerate } from '../../clients/http/request.ts';
import { aka } from '../../values/hints.ts';
import { texts } from '../../values/text.ts';
import { objectOf, type ClusterObject, type Collection, type Writer } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { marked, unmarkAt, unmarked } from './endpoints.ts';
import { consulGrants } from './grants.ts';
import { policies } from './policy.ts';
import { roles } from './role.ts';

const ROUTE = `/v1/acl/token/${ANONYMOUS_ACCESSOR}`;
/** There is one, so it needs no name in the manifest. */
const NAME = 'anonymous';

const grants = z.strictObject({
  ...consulGrants,
  roles: aka(texts, 'role').describe('The names of its roles. Each must exist or be declared.'),
});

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

const reply = objectOf(stored).transform((object) =>
  unmarked({ ...object, id: ANONYMOUS_ACCESSOR, name: NAME }),
);

const NO_GRANTS = grants.parse({});

function put(
  { client }: Writer,
  spec: Anonymous,
  Description: string | undefined,
): Promise<ClusterObject<Anonymous>> {
  const Roles = unlessEmpty(spec.roles.map((Name) => ({ Name })));
  const body = { AccessorID: ANONYMOUS_ACCESSOR, Description, ...grantsToWire(spec), Roles };
  return client.send({ method: 'PUT', path: ROUTE, body, repeatable: true, reply });
}

const collection: Collection<Anonymous> = {
  async list(client, wanted) {
    const reading = client.get(ROUTE, reply);
    // Only the default namespace has it.
    const token = await (wanted.length > 0 ? reading : reading.catch(tolerate(403, 404)));
    return token ? [token] : [];
  },
  write: (writer, { spec, current, claim }) => put(writer, spec, marked(current?.spec.description, claim)),
  /** The token cannot be deleted, so it loses its grants. */
  async remove(writer, { spec }) {
    await put(writer, NO_GRANTS, spec.description);
  },
  unmark: (writer, object) => unmarkAt(writer, ROUTE, object),
};

const byName = grants.transform((declared): Record<string, typeof declared> => ({ [NAME]: declared }));

export const anonymousToken = defineKind(
  byName
    .default({})
    .describe(
      'Everything that a caller with no token may do. `{}` takes it all away, and so does removing the key.',
    ),
  {
    name: 'built-in token',
    category: 'access',
    ownerIn: 'object',
    namesHaveCase: false,
    mayBeLacking: false,
    collection,
    links: [
      { to: policies, names: (spec) => spec.policies },
      { to: roles, names: (spec) => spec.roles },
    ],
    heldBy: () => [],
    isImported: false,
    initial: () => NO_GRANTS,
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
  },
);
