import * as z from 'zod';
import { path, tolerate } from '../../clients/http/request.ts';
import { hinted } from '../../values/hints.ts';
import { text } from '../../values/text.ts';
import type { Collection } from '../collection.ts';
import { defineKind } from '../kind.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description, name, withOtherDescription } from './keys.ts';
import { policies } from './policy.ts';

/** The Terraform provider has a block for each policy. */
const nameIn = (link: unknown): unknown =>
  z.strictObject({ name: z.unknown() }).safeParse(link).data?.name ?? link;

const role = z.strictObject({
  description,
  policies: hinted(z.array(text).min(1, 'is empty. Nomad wants a role to have a policy.'), {
    aliases: ['policy'],
    respell: (value) => (value instanceof Object ? [value].flat().map(nameIn) : value),
  }).describe('The names of its policies, at least one. Each must exist or be declared.'),
});

const byName = wire.field(z.array(z.object({ Name: z.string() }).transform(({ Name }) => Name)), (names) =>
  names.map((Name) => ({ Name })),
);

const fields = wire.wholeStruct({ description: wire.text(), policies: byName() });
const { list, remove, reply, post, readBack } = endpoints('/v1/acl/role', '/v1/acl/roles', fields);

const write: Collection<wire.SpecOf<typeof fields>>['write'] = async (writer, wanted) => {
  const { name: Name, spec, current } = wanted;
  const posting = post(writer.client, current?.id, { ID: current?.id, Name, ...fields.write(spec) });
  const written = await (current ? posting : posting.catch(tolerate(/already exists/)));
  if (written) return readBack(writer, written.id, written);
  // Another run made it first, or this one did and lost the reply.
  const made = await writer.client.get(path`/v1/acl/role/name/${Name}`, reply);
  return write(writer, { ...wanted, current: made });
};

export const roles = defineKind(
  z
    .record(name, role)
    .default({})
    .describe('ACL roles, each by a name of up to 128 letters, digits and `-`.'),
  {
    name: 'role',
    category: 'access',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: false,
    collection: { list, write, remove },
    links: [{ to: policies, names: (spec) => spec.policies }],
    heldBy: (token) => token.roles,
    comparable: (spec) => ({ ...spec, policies: [...new Set(spec.policies)].toSorted() }),
    variant: withOtherDescription,
  },
);
