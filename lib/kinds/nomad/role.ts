import * as z from 'zod';
import { path, tolerate } from '../../clients/http/request.ts';
import { aka } from '../../values/hints.ts';
import { text } from '../../values/text.ts';
import type { Collection, KindContext } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { unknownField } from '../unknown-settings.ts';
import { gainsGrant } from '../widening.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description, name, withOtherDescription } from './keys.ts';
import { policies } from './policy.ts';

const role = z.strictObject({
  description,
  policies: aka(z.array(text).min(1, 'is empty. Nomad wants a role to have a policy.'), 'policy'),
});

const byName = wire.field(z.array(z.object({ Name: z.string() }).transform(({ Name }) => Name)), (names) =>
  names.map((Name) => ({ Name })),
);

const fields = wire.struct(
  { description: wire.text('Description'), policies: byName('Policies') },
  unknownField,
);
type Role = wire.SpecOf<typeof fields>;

function collection(context: KindContext): Collection<Role> {
  const { list, remove, reply, post, readBack } = endpoints(context, '/v1/acl/role', '/v1/acl/roles', fields);
  const write: Collection<Role>['write'] = async (Name, spec, current) => {
    const body = { ID: current?.id, Name, ...fields.write(spec) };
    const written = await post(current?.id, body).catch(tolerate(...(current ? [] : [/already exists/])));
    // Another run made it first, or this one did and lost the reply.
    if (!written) return write(Name, spec, await context.client.get(path`/v1/acl/role/name/${Name}`, reply));
    return readBack(written.id, written);
  };
  return { list, remove, write };
}

export const roles = defineKind(z.record(name, role).default({}), {
  name: 'role',
  fields,
  collection,
  widens: (edit, isNew) => !isNew && gainsGrant(edit),
  links: [{ to: policies, names: (spec) => spec.policies }],
  isBuiltIn: () => false,
  pruning: { heldBy: (token) => token.roles },
  comparable: (spec) => ({ ...spec, policies: [...new Set(spec.policies)].toSorted() }),
  variant: withOtherDescription,
});
