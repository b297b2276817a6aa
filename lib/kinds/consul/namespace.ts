import * as z from 'zod';
import { primaryElsewhere } from '../../clients/consul/datacenters.ts';
import { links } from '../../clients/consul/grants.ts';
import { needing } from '../../clients/consul/rights.ts';
import type { HttpReader } from '../../clients/http/client.ts';
import { listOf } from '../../clients/http/reply.ts';
import { path, tolerate } from '../../clients/http/request.ts';
import { matching, texts } from '../../values/text.ts';
import { objectOf, type ClusterObject, type Collection } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { added } from '../widening.ts';
import { UNUSED_NAME } from './keys.ts';
import { policies } from './policy.ts';
import { roles } from './role.ts';

const name = matching(/^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/i, 'up to 64 letters and digits, with - inside');

const namespace = z.strictObject({
  description: z.string().default('').describe('A note for people.'),
  meta: z.record(z.string(), z.string()).default({}).describe('Any keys and values, as text.'),
  policyDefaults: texts.describe(
    'Policies that every token of the namespace has, where its own say nothing.',
  ),
  roleDefaults: texts.describe('Roles that every token of the namespace has, where its own say nothing.'),
});

interface Namespace extends z.output<typeof namespace> {
  readonly isBeingDeleted?: boolean | undefined;
}

const reply = objectOf(
  z
    .object({
      Description: z.string().default(''),
      Meta: z.record(z.string(), z.string()).nullish(),
      ACLs: z.object({ PolicyDefaults: links, RoleDefaults: links }).nullish(),
      DeletedAt: z.string().nullish(),
    })
    .transform((wire): Namespace => ({
      description: wire.Description,
      meta: wire.Meta ?? {},
      policyDefaults: wire.ACLs?.PolicyDefaults ?? [],
      roleDefaults: wire.ACLs?.RoleDefaults ?? [],
      isBeingDeleted: wire.DeletedAt ? true : undefined,
    })),
);

const ifDenied = needing('operator = "write"');

/** It leaves out those that the credential may not read. The community edition answers with 404. */
const listVisible = (client: HttpReader): Promise<ClusterObject<Namespace>[]> =>
  client.get('/v1/namespaces', listOf(reply));

const read = (client: HttpReader, one: string): Promise<ClusterObject<Namespace> | undefined> =>
  client
    .get(path`/v1/namespace/${one}`, reply)
    .catch(tolerate(404))
    .catch(ifDenied);

const byName = (names: readonly string[]): object[] => names.map((Name) => ({ Name }));

const collection: Collection<Namespace> = {
  async list(client, wanted) {
    const visible = await listVisible(client);
    const seen = new Set(visible.map((one) => one.name.toLowerCase()));
    const unseen = wanted.filter((one) => !seen.has(one.toLowerCase()));
    // To ask for one by name proves the right to read it.
    const asked = await Promise.all(
      (wanted.length > 0 ? unseen : [UNUSED_NAME]).map((one) => read(client, one)),
    );
    return [...visible, ...asked.flatMap((one) => one ?? [])];
  },
  write({ client }, { name: one, spec, current }) {
    const body = {
      Name: current?.name ?? one,
      Description: spec.description,
      Meta: spec.meta,
      ACLs: { PolicyDefaults: byName(spec.policyDefaults), RoleDefaults: byName(spec.roleDefaults) },
    };
    const route = current ? path`/v1/namespace/${current.name}` : '/v1/namespace';
    return client
      .send({ method: 'PUT', path: route, body, repeatable: Boolean(current), reply })
      .catch(ifDenied);
  },
  remove: () => Promise.reject(new Error('A namespace is never deleted.')),
};

const asSet = (names: readonly string[]): string[] =>
  [...new Set(names.map((one) => one.toLowerCase()))].toSorted();

const DEFAULTS = new Map(Object.entries({ policyDefaults: 'policy', roleDefaults: 'role' }));

const declarations = z
  .record(name, namespace)
  .default({})
  .describe('Namespaces, by name. They need Consul Enterprise, and Steward never deletes one.');

export const namespaces = defineKind(declarations, {
  name: 'namespace',
  // It holds services, keys and tokens.
  category: 'permanent',
  ownerIn: 'ledger',
  namesHaveCase: false,
  mayBeLacking: { answer: 404, remedy: 'It needs Consul Enterprise.' },
  primaryElsewhere,
  collection,
  links: [
    { to: policies, names: (spec) => spec.policyDefaults },
    { to: roles, names: (spec) => spec.roleDefaults },
  ],
  imported: (spec) => ({ ...spec, description: spec.description || undefined }),
  isBuiltIn: (one) => one === 'default',
  initial: (one) =>
    one === 'default' ? namespace.parse({ description: 'Builtin Default Namespace' }) : undefined,
  deleteCommand: (one) => (one === 'default' ? undefined : `consul namespace delete ${one}`),
  comparable: (spec) => ({
    description: spec.description,
    meta: spec.meta,
    policyDefaults: asSet(spec.policyDefaults),
    roleDefaults: asSet(spec.roleDefaults),
  }),
  widens(edit) {
    const kind = DEFAULTS.get(edit.field);
    const gained = kind ? added(edit).map((one) => `the ${kind} ${String(one)}`) : [];
    return gained.length > 0 ? `every token of the namespace gains ${gained.join(', ')}` : undefined;
  },
  refuses: (before) =>
    before?.isBeingDeleted ? 'Consul is deleting it. Run again once it is gone.' : undefined,
});
